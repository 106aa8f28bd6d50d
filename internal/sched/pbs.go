package sched

import (
	"fmt"

	"github.com/rankrun/rankrun/internal/hostlist"
)

// Allocation returns the hosts that a scheduler has given this job, or nil
// outside one. getenv reads the environment.
func Allocation(getenv func(string) string) (*hostlist.List, error) {
	path := getenv("PBS_NODEFILE")
	if path == "" {
		return nil, nil
	}
	list, err := hostlist.ReadFile(path, hostlist.Option) // a line for each slot
	if err != nil {
		return nil, fmt.Errorf("%w\nThat file is named by PBS_NODEFILE; outside a PBS job, unset the variable", err)
	}
	list.Source = "the PBS allocation"
	return list, nil
}
