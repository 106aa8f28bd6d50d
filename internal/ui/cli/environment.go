package cli

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
)

func envOptions() []option {
	shared, own := func(c *command) *variables { return &c.shared }, func(c *command) *variables { return &c.own().variables }
	return []option{
		{names: "-x", values: "NAME[=VALUE]", help: "Set a variable for this program and those after it. NAME alone passes this host's value; NAME* passes all that begin so.",
			apply: func(c *command, values []string) error { return c.export(&c.current().variables, values[0]) }},
		{names: "-genv", values: "NAME VALUE", pair: true, help: "Set a variable for all programs. NAME=VALUE works too.", apply: setVariable(shared)},
		{names: "-env", values: "NAME VALUE", pair: true, help: "Set a variable for this program.", apply: setVariable(own)},
		{names: "-genvall", help: "Pass on the whole environment. This is the default.", apply: choose(shared, envAll)},
		{names: "-envall", help: "The same, for this program.", apply: choose(own, envAll)},
		{names: "-genvlist", values: "A,B", help: "Pass on only these variables.", apply: choose(shared, envListed)},
		{names: "-envlist", values: "A,B", help: "The same, for this program.", apply: choose(own, envListed)},
		{names: "-genvnone", help: "Pass on no variable.", apply: choose(shared, envListed)},
		{names: "-envnone", help: "The same, for this program.", apply: choose(own, envListed)},
		{names: "--mca -gmca -omca", values: "KEY VALUE", help: "Set an Open MPI parameter. Those meant for the launcher are acted on, or draw a note.",
			apply: func(c *command, values []string) error { return c.setParameter("OMPI_MCA_", values[0], values[1]) }},
		{names: "--prtemca -gprtemca", values: "KEY VALUE", help: "Set a parameter of Open MPI 5's launcher.",
			apply: func(c *command, values []string) error { return c.setParameter("PRTE_MCA_", values[0], values[1]) }},
		{names: "--pmixmca -gpmixmca", values: "KEY VALUE", help: "Set a parameter of the ranks' PMIx library.",
			apply: func(c *command, values []string) error { return c.setParameter("PMIX_MCA_", values[0], values[1]) }},
		{names: "-iface", values: "NAME", help: "Have the TCP transports of Open MPI, libfabric and MPICH's ch3 use this network interface. For UCX, set UCX_NET_DEVICES.",
			apply: func(c *command, values []string) error { return c.useInterface(values[0]) }},
		{names: "--no-tune", variables: []string{"RANKRUN_NO_TUNE"}, help: "Let ranks search for fabrics and for the topology, even where no host has a fabric or a GPU.",
			apply: toggle(func(c *command) *bool { return &c.spec.NoTune })},
		{names: "-wdir -wd", values: "DIR", help: "Start this program in DIR. The default is the present one.",
			apply: parsed(parsePath, func(c *command) *string { return &c.own().dir })},
		{names: "--path", values: "DIRECTORIES", help: "Look for this program in DIRECTORIES before PATH.",
			apply: parsed(func(text string) ([]string, error) { return filepath.SplitList(text), nil }, func(c *command) *[]string { return &c.own().path })},
		{names: "--prefix", values: "DIR", help: "Put DIR/bin first in the ranks' PATH, and DIR/lib first in LD_LIBRARY_PATH.",
			apply: parsed(parsePath, func(c *command) *string { return &c.prefix })},
	}
}

func checkName(name string) error {
	if name == "" || name[0] == '-' || strings.ContainsAny(name, "= \t\n") {
		return fmt.Errorf("%.40q is not a name", name)
	}
	return nil
}

func setVariable(of func(*command) *variables) func(*command, []string) error {
	return func(c *command, values []string) error {
		of(c).set = append(of(c).set, values[0]+"="+values[1])
		return checkName(values[0])
	}
}

func choose(of func(*command) *variables, choice envChoice) func(*command, []string) error {
	return func(c *command, values []string) error {
		v := of(c)
		if v.choice = choice; len(values) > 0 {
			v.list = append(v.list, strings.Split(values[0], ",")...)
		}
		return nil
	}
}

func (c *command) export(to *variables, text string) error {
	name, _, hasValue := strings.Cut(text, "=")
	found := []string{text}
	if stem, wild := strings.CutSuffix(name, "*"); !hasValue {
		found = slices.DeleteFunc(slices.Clone(c.env), func(entry string) bool {
			return !strings.HasPrefix(entry, stem+"=") && (!wild || !strings.HasPrefix(entry, stem))
		})
	}
	if len(found) == 0 {
		c.note(fmt.Sprintf("%s is not set here, so it cannot be passed on", name))
	}
	to.set, to.exported = append(to.set, found...), append(to.exported, found...)
	return checkName(name)
}

// useInterface sets each library's variable for TCP. It leaves their choice of a faster fabric alone.
func (c *command) useInterface(name string) error {
	for _, variable := range []string{"MPIR_CVAR_NEMESIS_TCP_NETWORK_IFACE", "OMPI_MCA_btl_tcp_if_include", "FI_TCP_IFACE", "FI_SOCKETS_IFACE"} {
		c.shared.set = append(c.shared.set, variable+"="+name)
	}
	return checkName(name)
}
