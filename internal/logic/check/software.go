package check

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/rankrun/rankrun/internal/base/words"
	"github.com/rankrun/rankrun/internal/model/facts"
)

// This file holds the rules about the program and the libraries that it loads.

// Builds returns findings about the hosts whose program or libraries are missing, or differ from the others'.
func Builds(hosts []facts.Host) []Finding {
	var l findingList
	l.addSoftware(hosts)
	return l.bySeverity()
}

func (l *findingList) addSoftware(hosts []facts.Host) {
	for _, h := range hosts {
		for _, f := range h.Files {
			l.addUnloadable(f, h.Name)
		}
	}
	l.addUnevenBuilds(hosts)
}

func (l *findingList) addUnloadable(f facts.File, host string) {
	switch {
	case f.Trouble == "":
	case f.Role == facts.Image:
		message := fmt.Sprintf("The image %s will not work on %s: %s.", f.Name, theHosts, f.Trouble)
		l.add(Fault, message, cmp.Or(f.Fix, "Try it there by hand, with the same options."), host)
	case f.Image != "" && f.Role == facts.Program:
		message := fmt.Sprintf("The program %s cannot be run in the image %s on %s: %s.",
			f.Name, f.Image, theHosts, f.Trouble)
		l.add(Fault, message, "Check its path in the image. If it is on the host, add --bind with its directory.", host)
	case f.Image != "":
		message := fmt.Sprintf("The %s %s %s in the image %s on %s.", f.Role, f.Name, f.Trouble, f.Image, theHosts)
		const fix = "Put it into the image, or add --bind DIRECTORY --env LD_LIBRARY_PATH=DIRECTORY for the host's."
		l.add(Fault, message, fix, host)
	case f.Role == facts.Program:
		message := fmt.Sprintf("The program %s cannot be run on %s: %s.", f.Name, theHosts, f.Trouble)
		l.add(Fault, message, "Put the same build at the same path on every host.", host)
	default:
		message := fmt.Sprintf("The %s %s %s on %s.", f.Role, f.Name, f.Trouble, theHosts)
		l.add(Fault, message, "Install it there, or add its directory to LD_LIBRARY_PATH.", host)
	}
}

// addUnevenBuilds takes another build of the program or of MPI for a fault. Other libraries often differ together and
// seldom matter, so each set of hosts gets one warning about them all.
func (l *findingList) addUnevenBuilds(hosts []facts.Host) {
	var builds distributions[facts.File, string]
	pathOf := map[string]string{} // by build
	for _, h := range hosts {
		for _, f := range h.Files {
			if f.Trouble == "" && f.Build != "" {
				builds.add(facts.File{App: f.App, Role: f.Role, Name: f.Name}, h.Name, f.Build)
				pathOf[f.Build] = f.Path
			}
		}
	}

	var hostSets []string // each has the names of its hosts, joined by spaces
	librariesOf := map[string][]string{}
	for _, f := range builds.keys {
		d := builds.of[f]
		usual, unusual := d.split()
		for _, build := range unusual {
			if f.Role != facts.Library {
				message := fmt.Sprintf("The %s %s is a different build on %s (%s) from that on %s (%s).",
					f.Role, pathOf[build], theHosts, build, Names(d.hosts[usual]), usual)
				l.add(Fault, message, "Put the same build on every host.", d.hosts[build]...)
				continue
			}
			set := strings.Join(d.hosts[build], " ")
			hostSets = append(hostSets, set)
			librariesOf[set] = append(librariesOf[set], f.Name)
		}
	}
	for _, set := range withoutRepeats(hostSets) {
		libraries := words.List(withoutRepeats(librariesOf[set]))
		message := fmt.Sprintf("These libraries are different builds on %s: %s.", theHosts, libraries)
		l.add(Warning, message, "Bring all hosts to the same versions.", strings.Fields(set)...)
	}
}
