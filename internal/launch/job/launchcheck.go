package job

import (
	"slices"
	"strings"
	"time"

	"github.com/rankrun/rankrun/internal/base/words"
	"github.com/rankrun/rankrun/internal/logic/check"
	"github.com/rankrun/rankrun/internal/model/facts"
	"github.com/rankrun/rankrun/internal/model/jobinfo"
)

// checkLaunch speaks only of what is wrong. It returns, by host, how to keep ranks off addresses that several hosts have.
func (j *job) checkLaunch(w *world, seats [][]jobinfo.Assignment) map[string]jobinfo.Network {
	var hosts []facts.Host
	env := interfaceSettings(w.programs[0])
	for _, h := range j.hosts {
		if h.hello != nil && h.twin == nil && h.started > 0 {
			hosts = append(hosts, facts.Host{Name: h.name, Basics: h.hello.Basics, Ranks: len(seats[h.number]), Env: env})
		}
	}
	networks, clashes := map[string]jobinfo.Network{}, check.Clashes(hosts)
	var shunned, names []string
	for _, h := range hosts {
		if clashing, sound := check.Divide(h, clashes); clashing != nil && sound != nil {
			n := networkOf(clashing, sound, h.Ports)
			networks[h.Name], shunned, names = n, append(shunned, n.Avoid...), append(names, h.Name)
		}
	}
	if w.ID != jobinfo.FirstWorld {
		return networks
	}
	for _, f := range check.AtLaunch(hosts) {
		j.note("%s\n%s", f.Message, f.Fix)
	}
	if names != nil && len(env) == 0 {
		j.note("ranks are kept off %s, which has the same address on %s", words.List(slices.Compact(slices.Sorted(slices.Values(shunned)))), check.Names(names))
	}
	return networks
}

func networkOf(clashing, sound []facts.Interface, ports []facts.Port) (n jobinfo.Network) {
	for _, i := range clashing {
		n.Avoid = append(n.Avoid, i.Name)
	}
	if live := slices.DeleteFunc(slices.Clone(sound), func(i facts.Interface) bool { return !i.Carrier }); len(live) > 0 {
		sound = live
	}
	for _, i := range sound {
		n.Use = append(n.Use, i.Name)
	}
	for _, p := range ports {
		if p.IsActive() {
			n.Ports = append(n.Ports, p.Name)
		}
	}
	return n
}

func interfaceSettings(app jobinfo.App) map[string]string {
	env := map[string]string{}
	for _, entry := range slices.Concat(app.Interfaces, app.Env, app.Set) {
		if name, value, _ := strings.Cut(entry, "="); words.HasPrefix(entry, "OMPI_MCA_btl_tcp_if_", "UCX_NET_DEVICES=", "FI_TCP_IFACE=") {
			env[name] = value
		}
	}
	return env
}

// builds are the programs and MPI libraries that hosts have told of.
type builds struct {
	files     map[*host][]facts.File
	compared  map[string]bool
	comparing bool // soon
}

// loaded waits a moment for the other hosts, so that the odd one out can be told.
func (j *job) loaded(h *host, file facts.File) {
	if j.files == nil {
		j.files, j.compared = map[*host][]facts.File{}, map[string]bool{}
	}
	if !j.comparing {
		j.comparing = true
		j.after(time.Second/2, j.compareBuilds)
	}
	j.files[h] = append(j.files[h], file)
}

func (j *job) compareBuilds() {
	j.comparing = false
	var hosts []facts.Host
	for _, h := range j.hosts {
		hosts = append(hosts, facts.Host{Name: h.name, Files: j.files[h]})
	}
	for _, f := range check.Builds(hosts) {
		// As further hosts tell, the same is found again in other words.
		if subject, _, _ := strings.Cut(f.Message, " on "); !j.compared[subject] {
			j.compared[subject] = true
			j.say("WARNING: %s\n%s", f.Message, f.Fix)
		}
	}
}
