package pmix

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/rankrun/rankrun/internal/base/idset"
	"github.com/rankrun/rankrun/internal/link/msg"
	"github.com/rankrun/rankrun/internal/model/jobinfo"
)

// greetAs connects a rank on host n0 whose library has some version.
func (j *job) greetAs(t *testing.T, versionText string, rank int) *client {
	h := helloOf(varint, rank)
	h.version = versionText
	switch versionText[0] {
	case '2':
		h.encoding = "v21"
	case '3':
		h.encoding = "v3"
	}
	return j.dial(t, 0).greet(h)
}

// jobInfo spells out what the client is told at its start.
func (c *client) jobInfo() string {
	d := c.send(command(cmdJobInfo)).reply()
	same(c.t, d.item(1).string(), parents)
	return strings.ReplaceAll(pairs(d), ":pmix.", ":")
}

// jobOn returns a job whose first world has the given host for each rank. Only the ranks of host 0 can connect.
func jobOn(hosts []int, hostname func(int) string) *job {
	j := newJob()
	launch := &msg.Launch{Apps: []jobinfo.App{{Argv: []string{"a"}}}, World: jobinfo.World{
		ID: 1, Size: len(hosts), AppSizes: []int{len(hosts)}, Layout: jobinfo.NewLayout(hosts, hostname),
	}}
	for rank, host := range hosts {
		if host == 0 {
			launch.Ranks = append(launch.Ranks, jobinfo.Assignment{Rank: rank})
		}
	}
	j.servers[0].Store.Add(launch)
	return j
}

func numbered(host int) string { return fmt.Sprint("n", host) }

func TestJobInfo(t *testing.T) {
	const (
		world = "job.size=4 max.size=5 univ.size=5 num.nodes=2 job.napps=2 nlist=n0,n1 " +
			"anlmap=(vector,(0,1,3),(1,1,1)) "
		hosts = "node.arr:hname=n0 node.arr:nodeid=0 node.arr:lpeers=0,1,2 node.arr:local.size=3 node.arr:lldr=0 " +
			"node.arr:hname=n1 node.arr:nodeid=1 node.arr:lpeers=3 node.arr:local.size=1 node.arr:lldr=3 "
		here = "pblob=3{hname=n1 nodeid=1} lpeers=0,1,2 local.size=3 lldr=0 " +
			"tmpdir=/scratch nsdir=/scratch/1 tdir.rmclean=1 "
		smcuda = "toposig=1N pblob=1{locstr=} "
		apps   = "OMPI_APP_SIZES=1 3 OMPI_FIRST_RANKS=0 1 " +
			"app.arr:appnum=1 app.arr:app.size=3 app.arr:aldr=1 app.arr:app.argv=air -v "
		ids   = "pblob=1{hname=n1} nodeid=1 "
		local = "pblob=0{rank=0 appnum=0 lrank=0 nrank=0 hname=n0 nodeid=0} " +
			"pblob=1{rank=1 appnum=1 lrank=1 nrank=5 hname=n0 nodeid=0} " +
			"pblob=2{rank=2 appnum=0 lrank=2 nrank=0 hname=n0 nodeid=0}"
	)
	for versionText, want := range map[string]string{
		"2.1.4":    world + here + smcuda + local,
		"3.1.4":    world + here + smcuda + local,
		"3.1.5rc4": world + hosts + here + smcuda + local,
		"4.2.2":    world + hosts + here + apps + ids + local,
		"5.0.10":   world + hosts + here + apps + local,
	} {
		t.Run(versionText, func(t *testing.T) { same(t, newJob().greetAs(t, versionText, 1).jobInfo(), want) })
	}
}

func TestJobInfoOfACrowdedHostWithNoTempDir(t *testing.T) {
	c := newJob().greetAs(t, "5.0.8", 0)
	c.Store.World(1).Oversubscribed = true
	c.TempDir = func() string { return "" }
	if got := c.jobInfo(); !strings.Contains(got, "ndosub=1") || strings.Contains(got, "dir") {
		t.Error(got)
	}
}

func TestJobInfoSaysWhereLocalPeersAreBound(t *testing.T) {
	for versionText, cpuset := range map[string]string{"3.2.5": "2-3", "4.2.2": "hwloc:2-3"} {
		j := newJob()
		j.servers[0].Store.Add(&msg.Launch{
			World: j.servers[0].Store.World(1).World, Apps: []jobinfo.App{{}},
			Ranks: []jobinfo.Assignment{{Rank: 0}, {Rank: 1, CPUs: idset.Of(2, 3), Locality: "SK0:CR1"}, {Rank: 2}},
		})
		info := j.greetAs(t, versionText, 0).jobInfo()
		got := regexp.MustCompile(`\{rank=(\d)[^}]*(locstr[^}]*)`).FindAllStringSubmatch(info, -1)
		same(t, len(got), 1)
		same(t, got[0][1:], []string{"1", "locstr=SK0:CR1 cpuset=" + cpuset})
	}
}

func TestJobInfoNamesTheParent(t *testing.T) {
	j := newJob()
	j.servers[0].Store.World(1).Parent = &jobinfo.Proc{World: 2, Rank: 7}
	if got := j.greetAs(t, "5.0.8", 2).jobInfo(); !strings.HasSuffix(got, "nodeid=0 parent={secret@2 7}}") {
		t.Error(got)
	}
}

func TestJobInfoOfALargeWorldGrowsOnlyWithItsHosts(t *testing.T) {
	for _, versionText := range []string{"2.1.4", "3.2.5", "4.2.2", "5.0.8"} {
		length := func(hostCount, each int) int {
			hosts := []int{0, 0}
			for rank := range hostCount * each {
				hosts = append(hosts, 1+rank/each)
			}
			return len(jobOn(hosts, numbered).greetAs(t, versionText, 0).send(command(cmdJobInfo)).reply().data)
		}
		base, moreRanks, moreHosts := length(100, 50), length(100, 5000), length(1100, 50)
		if moreRanks > base+16 || moreHosts > base+1000*len("n1000,") {
			t.Errorf("PMIx %s is sent %d bytes, %d with 100 times the ranks, and %d with 1,000 more hosts",
				versionText, base, moreRanks, moreHosts)
		}
	}
}

// MPICH has no third way to learn which ranks share a host.
func TestALargeWorldWithNoVectorListsEachHostsRanks(t *testing.T) {
	hosts := make([]int, 8*MaxListedRanks)
	for rank := range hosts {
		hosts[rank] = 2 * rank / 3
	}
	got := jobOn(hosts, numbered).greetAs(t, "5.0.8", 0).jobInfo()
	const entry = "hname=n2000 node.arr:nodeid=2000 node.arr:lpeers=3000,3001 "
	if strings.Contains(got, "anlmap") || !strings.Contains(got, entry) {
		t.Errorf("%.500s", got)
	}
}

func TestRanksThatAreDealtInTurnAreMappedByNode(t *testing.T) {
	for want, hosts := range map[bool][]int{true: {0, 1, 0, 1}, false: {0, 0, 1, 1}} {
		got := jobOn(hosts, numbered).greetAs(t, "3.2.5", 0).jobInfo()
		same(t, strings.Contains(got, "mapby=BYNODE"), want)
	}
}

func TestAHostOfTheSameNameIsNoNeighbour(t *testing.T) {
	names := []string{"n0", "n0", "n0.elsewhere", "n00"}
	got := jobOn([]int{0, 1, 2, 3}, func(host int) string { return names[host] }).greetAs(t, "4.2.2", 0).jobInfo()
	same(t, regexp.MustCompile(`node.arr:lpeers=\d`).FindAllString(got, -1),
		[]string{"node.arr:lpeers=0", "node.arr:lpeers=3"})
}

func TestParseVersion(t *testing.T) {
	for text, want := range map[string]version{
		"4.2.9": {4, 2, 9}, "5.0.10": {5, 0, 10}, "3.1.5rc4": {3, 1, 5}, "7.0.0a1.2": {7}, "4.1": {4, 1},
		"4a1.2.3": {4}, "": {}, "gitabc": {},
	} {
		same(t, parseVersion(text), want)
	}
}

func TestTheReplyAboutAGroupHasItsMembersFromPMIx424(t *testing.T) {
	for versionText, hasMembers := range map[string]bool{"4.2.3": false, "4.2.4": true, "4.2.10": true, "5.0.0": true} {
		c := newJob().greetAs(t, versionText, 0)
		d := c.send(command(cmdGroupConstruct, text("g"), listOf(parentRank(0)), listOf())).gets(statusOK)
		if hasMembers {
			same(t, d.names(), []procName{{parents, 0}})
		}
		same(t, d.item(1).number(typeSize), 1)
		same(t, len(d.data), 0)
	}
}

func TestPMIx2LogsWithNoTime(t *testing.T) {
	j := newJob()
	j.greetAs(t, "2.1.4", 0).send(command(cmdLog, listOf(is("pmix.log.stderr", "help")))).gets(statusOK)
	same(t, j.logged, []string{"help"})
}
