package job

import (
	"github.com/rankrun/rankrun/internal/cluster/alloc"
	"github.com/rankrun/rankrun/internal/launch/job/jobstate"
	"github.com/rankrun/rankrun/internal/link/msg"
	"github.com/rankrun/rankrun/internal/model/hostlist"
	"github.com/rankrun/rankrun/internal/model/jobinfo"
)

// This file does the part of an MPI_Comm_spawn that may block: reading its host files, and asking DNS.

func resolveSpawn(m *msg.Spawn, findLocalNames func([]hostlist.Host) map[hostlist.Host]bool) jobstate.SpawnResolved {
	result := jobstate.SpawnResolved{Spawn: m}
	var names []hostlist.Host
	for _, app := range m.Apps {
		list, err := readHosts(app)
		if err != nil {
			return jobstate.SpawnResolved{Spawn: m, Err: err}
		}
		result.Hosts = append(result.Hosts, list)
		if list != nil {
			for _, entry := range list.Entries {
				names = append(names, entry.Host)
			}
		}
	}
	result.LocalNames = findLocalNames(names)
	return result
}

// readHosts returns the hosts that a spawn asks for, or nil if it names none.
func readHosts(app jobinfo.SpawnApp) (*hostlist.List, error) {
	switch {
	case app.Hosts != "":
		entries, err := hostlist.ParseOption(app.Hosts)
		return &hostlist.List{Source: "its host setting", Entries: entries}, err
	case app.Hostfile != "":
		return alloc.ReadHostFile(app.Hostfile, hostlist.File)
	}
	return nil, nil
}
