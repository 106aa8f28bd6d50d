package rankenv

import (
	"strings"
	"testing"

	"github.com/rankrun/rankrun/internal/link/msg"
	"github.com/rankrun/rankrun/internal/model/jobinfo"
	"github.com/rankrun/rankrun/internal/wireup/pmix"
)

func TestTheCommandReplacesTheParents(t *testing.T) {
	for _, c := range []struct {
		argv []string
		want string
	}{
		{[]string{"/opt/sea", "-a", "b"}, "-a b"},
		{[]string{"sea"}, ""},
		{[]string{"sea", strings.Repeat("x", 100<<10), strings.Repeat("x", 100<<10)}, ""},
	} {
		app := jobinfo.App{Argv: c.argv, Env: []string{"OMPI_COMMAND=parent", "OMPI_ARGV=-p"}}
		env := ForApp(Host{}, "/", &msg.Launch{}, app)
		if env["OMPI_COMMAND"] != "sea" || env["OMPI_ARGV"] != c.want {
			t.Errorf("%.20q gave %q and %.20q", c.argv, env["OMPI_COMMAND"], env["OMPI_ARGV"])
		}
	}
}

func TestTreematchIsLeftOutOnlyWhereItLacksThePeersHosts(t *testing.T) {
	for _, c := range []struct {
		size, hosts int
		own         []string
		want        string
	}{
		{pmix.MaxListedRanks, 2, nil, ""},
		{pmix.MaxListedRanks + 1, 1, nil, ""},
		{pmix.MaxListedRanks + 1, 2, nil, "^treematch"},
		{pmix.MaxListedRanks + 1, 2, []string{"OMPI_MCA_topo=treematch"}, "treematch"},
	} {
		launch := &msg.Launch{World: jobinfo.World{Size: c.size, Hosts: c.hosts}}
		if got := ForApp(Host{}, "/", launch, jobinfo.App{Env: c.own})["OMPI_MCA_topo"]; got != c.want {
			t.Errorf("%+v gave %q", c, got)
		}
	}
}
