package launcher

import (
	"cmp"
	"fmt"
	"math"
	"os"
	"strings"
)

// This file finds out which ranks share a host.

// Hosts returns a number for each rank's host. It reads the launcher's process mapping. If there is none, the ranks
// exchange their hosts' names, so all of them must call it.
func (c *Client) Hosts() ([]int32, error) {
	mapping, _ := c.Get("PMI_process_mapping") // An error means that the launcher has none.
	if hosts := parseMapping(mapping, c.Size); hosts != nil {
		return hosts, nil
	}
	return c.exchangeHostNames()
}

func (c *Client) exchangeHostNames() ([]int32, error) {
	key := func(rank int) string { return fmt.Sprint("go-host-", rank) }
	ownName, _ := os.Hostname() // A missing name is no error: ranks that cannot share memory fall back to TCP.
	if err := cmp.Or(c.Put(key(c.Rank), fmt.Sprintf("h%x", ownName)), c.Barrier()); err != nil {
		return nil, err
	}
	hosts := make([]int32, c.Size)
	numbers := map[string]int32{}
	for rank := range hosts {
		name, err := c.Get(key(rank))
		if err != nil {
			return nil, err
		}
		if _, ok := numbers[name]; !ok {
			numbers[name] = int32(len(numbers))
		}
		hosts[rank] = numbers[name]
	}
	return hosts, nil
}

// parseMapping reads "(vector,(FIRST HOST,HOSTS,RANKS ON EACH),...)", whose blocks repeat until all ranks have a host.
// It returns nil for anything else.
func parseMapping(text string, size int) (hosts []int32) {
	for _, block := range strings.Split(strings.TrimPrefix(text, "(vector,"), "),") {
		var first, count, perHost int
		if _, err := fmt.Sscanf(block, "(%d,%d,%d", &first, &count, &perHost); err != nil {
			return nil
		}
		if first < 0 || count < 1 || first > math.MaxInt32-count || perHost < 1 {
			return nil
		}
		for i := 0; i/perHost < count && len(hosts) < size; i++ {
			hosts = append(hosts, int32(first+i/perHost))
		}
	}
	for i := 0; len(hosts) < size; i++ {
		hosts = append(hosts, hosts[i])
	}
	return hosts
}
