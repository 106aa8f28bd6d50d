package jobstate

import (
	"slices"
	"strings"

	"github.com/rankrun/rankrun/internal/base/words"
	"github.com/rankrun/rankrun/internal/logic/check"
	"github.com/rankrun/rankrun/internal/model/facts"
	"github.com/rankrun/rankrun/internal/model/jobinfo"
)

// This file checks the hosts at every launch, from what they have said in their Hello.

// checkLaunch prints what is wrong with the hosts of the first world. It returns, by host name, how to keep ranks off
// the interfaces whose addresses several hosts have, such as a container bridge.
func (l *launches) checkLaunch(w *world, assignments [][]jobinfo.Assignment) map[string]jobinfo.Network {
	var hosts []facts.Host
	env := interfaceSettings(w.programs[0])
	for _, h := range l.Roster.Hosts {
		if h.Hello != nil && h.IsPrimary() && l.worlds.started[h.Number] > 0 {
			ranks := len(assignments[h.Number])
			hosts = append(hosts, facts.Host{Name: h.Name, Basics: h.Hello.Basics, Ranks: ranks, Env: env})
		}
	}
	networks, clashes := map[string]jobinfo.Network{}, check.Clashes(hosts)
	var avoided, names []string
	for _, h := range hosts {
		if clashing, sound := check.Divide(h, clashes); clashing != nil && sound != nil {
			networks[h.Name] = networkOf(clashing, sound, h.Ports)
			avoided = append(avoided, networks[h.Name].Avoid...)
			names = append(names, h.Name)
		}
	}
	if w.ID != jobinfo.FirstWorld {
		return networks
	}
	for _, finding := range check.AtLaunch(hosts) {
		l.Print.Note("%s\n%s", finding.Message, finding.Fix)
	}
	if names != nil && len(env) == 0 { // the user's own choice of interfaces wins
		slices.Sort(avoided)
		l.Print.Note("ranks are kept off %s, which has the same address on %s",
			words.List(slices.Compact(avoided)), check.Names(names))
	}
	return networks
}

// networkOf lists the interfaces to avoid and to use. Those with a cable are preferred.
func networkOf(clashing, sound []facts.Interface, ports []facts.Port) (n jobinfo.Network) {
	for _, i := range clashing {
		n.Avoid = append(n.Avoid, i.Name)
	}
	anyHasCable := slices.ContainsFunc(sound, func(i facts.Interface) bool { return i.Carrier })
	for _, i := range sound {
		if i.Carrier || !anyHasCable {
			n.Use = append(n.Use, i.Name)
		}
	}
	for _, p := range ports {
		if p.IsActive() {
			n.Ports = append(n.Ports, p.Name)
		}
	}
	return n
}

// interfaceSettings returns the variables by which the user has chosen the interfaces of a program.
func interfaceSettings(app jobinfo.App) map[string]string {
	env := map[string]string{}
	for _, entry := range slices.Concat(app.Interfaces, app.Env, app.Set) {
		if words.HasPrefix(entry, "OMPI_MCA_btl_tcp_if_", "UCX_NET_DEVICES=", "FI_TCP_IFACE=") {
			name, value, _ := strings.Cut(entry, "=")
			env[name] = value
		}
	}
	return env
}
