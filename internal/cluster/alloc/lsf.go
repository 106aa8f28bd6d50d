package alloc

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/rankrun/rankrun/internal/base/idset"
	"github.com/rankrun/rankrun/internal/link/msg"
	"github.com/rankrun/rankrun/internal/logic/place"
	"github.com/rankrun/rankrun/internal/model/hostlist"
	"github.com/rankrun/rankrun/internal/system/textfile"
)

// This file describes IBM Spectrum LSF.

func lsf() *Scheduler {
	return &Scheduler{
		Name:    "LSF",
		Hydra:   "lsf",
		PLM:     "lsf",
		RAS:     "lsf",
		program: "bsub",

		variables: variables{
			all:        []string{"LSB_*", "LSF_*", "LS_*"},
			perHost:    []string{"LSB_BIND_CPU_LIST"},
			allocation: []string{"LSB_*"},
			files:      []string{"LSB_DJOB_HOSTFILE", "LSB_AFFINITY_HOSTFILE"},
		},
		jobID:         firstValue("LSB_JOBID"),
		hostsVariable: firstName("LSB_MCPU_HOSTS", "LSB_DJOB_HOSTFILE", "LSB_HOSTS"),
		readHosts:     readLSF,
		readCPUs:      readAffinity,

		starters: func(env Env) []string { return []string{filepath.Join(env("LSF_BINDIR"), "blaunch"), "blaunch"} },
		Command: func(blaunch []string, targets []msg.Target) []string {
			return slices.Concat(blaunch, []string{"-no-shell", targets[0].Login.Name})
		},
		KeyChannel:   KeyFromStdin,
		StartsAtOnce: 64,
		Advice:       "Check that `blaunch HOST true` works in the job.",

		listJob: listLSF,
	}
}

func readLSF(env Env, a *Allocation) error {
	a.MoreSlots = func(s place.Shortage) string {
		if s.PerHost > 0 {
			return fmt.Sprintf("bsub -n %d -R 'span[ptile=%d]'", s.Ranks, s.PerHost)
		}
		return fmt.Sprintf("bsub -n %d", s.Ranks)
	}
	switch name := a.hostsVariable(env); name {
	case "LSB_DJOB_HOSTFILE":
		return a.readLines(env(name))
	case "LSB_MCPU_HOSTS": // This holds pairs of a host and its slots.
		for pair := range slices.Chunk(strings.Fields(env(name)), 2) {
			if len(pair) < 2 {
				return fmt.Errorf("%.80q has no count of slots", pair[0])
			}
			if _, err := a.add(pair[0], pair[1]); err != nil {
				return err
			}
		}
	default: // LSB_HOSTS names a host once for each slot.
		for host := range strings.FieldsSeq(env(name)) {
			if _, err := a.add(host, "1"); err != nil {
				return err
			}
		}
	}
	return nil
}

// readAffinity reads a line of "host cpus" for each slot. The file is empty if no binding was asked for.
func readAffinity(env Env, a *Allocation) error {
	path := env("LSB_AFFINITY_HOSTFILE")
	if path == "" {
		return nil
	}
	text, err := textfile.Read("LSB_AFFINITY_HOSTFILE", path)
	if err != nil {
		return err
	}
	number := 0
	for line := range strings.Lines(text) {
		number++
		fields := strings.Fields(line)
		if len(fields) < 2 {
			continue
		}
		if n := a.find(a.Spelling(hostlist.Host{Name: fields[0]})); n != nil {
			cpus, err := idset.Parse(fields[1])
			if err != nil {
				return fmt.Errorf("%s:%d: %w", path, number, err)
			}
			n.grant.shares = append(n.grant.shares, cpus)
		}
	}
	return nil
}

func listLSF(id string) (Listing, error) {
	output, err := query("bjobs", "-noheader", "-o", "stat exec_host", id)
	return parseLSFListing(id, output, err)
}

// parseLSFListing reads a line such as "RUN 4*a:b". Output of any other form is an error, and is never taken
// to mean that the job has ended.
func parseLSFListing(id, output string, err error) (Listing, error) {
	l := Listing{ID: id}
	fields := strings.Fields(output)
	switch {
	case mentions(output, err, "is not found"),
		len(fields) == 2 && slices.Contains([]string{"DONE", "EXIT", "PEND"}, fields[0]):
		return l, nil
	case err != nil || len(fields) != 2 || fields[0] != strings.ToUpper(fields[0]):
		return l, cmp.Or(err, errors.ErrUnsupported)
	}
	for slots := range strings.SplitSeq(fields[1], ":") {
		l.Hosts = append(l.Hosts, slots[strings.IndexByte(slots, '*')+1:])
	}
	return l, nil
}
