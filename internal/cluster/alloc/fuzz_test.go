package alloc

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/rankrun/rankrun/internal/logic/place"
	"github.com/rankrun/rankrun/internal/model/hostlist"
	"github.com/rankrun/rankrun/internal/model/topo"
)

// A file's text is fuzzed, and never its path.
func FuzzAllocations(f *testing.F) {
	f.Add(uint8(0), "n[1-3],login", "2(x3),1")
	f.Add(uint8(1), twoQueues[1:], "0 1")
	f.Add(uint8(1), "a 2 q@a 0,0:1,1\n", "")
	f.Add(uint8(2), "a\na\nb.example\n", "4")
	f.Add(uint8(3), "a 2 b.example 1", "a 0,1\na 2-3\nb 7\n")
	f.Add(uint8(4), "a a b", "")
	m, _ := topo.Parse("package:2 core:2 pu:2")
	path := filepath.Join(f.TempDir(), "hosts")
	f.Fuzz(func(t *testing.T, way uint8, hosts, more string) {
		c := []struct {
			file string
			vars vars
		}{
			{"", vars{"SLURM_JOB_NODELIST": hosts, "SLURM_TASKS_PER_NODE": more, "SLURM_CPUS_PER_TASK": more}},
			{hosts, vars{"PE_HOSTFILE": path, "SGE_BINDING": more}},
			{hosts, vars{"PBS_NODEFILE": path, "NCPUS": more}},
			{more, vars{"LSB_MCPU_HOSTS": hosts, "LSB_AFFINITY_HOSTFILE": path}},
			{"", vars{"LSB_HOSTS": hosts}},
		}[way%5]
		if err := os.WriteFile(path, []byte(c.file), 0o600); err != nil {
			t.Fatal(err)
		}
		env := func(name string) string { return c.vars[name] }
		a, err := Detect(env, anyScheduler)
		if err != nil || a == nil {
			return
		}
		if len(a.Hosts.Entries) == 0 || a.MoreSlots(place.Shortage{Ranks: 9, Slots: 3, Cores: 4}) == "" {
			t.Fatalf("accepted %+v", a)
		}
		for _, e := range a.Hosts.Entries[:min(len(a.Hosts.Entries), 16)] {
			h := place.Host{Machine: m}
			a.Confine(&h, e.Host, TaskCPUs(m, Binding(env)))
			if !a.Has(e.Host) || e.Name[0] == '-' || h.Machine.Granted == nil ||
				h.Machine.Granted.Without(m.Granted) != nil {
				t.Fatalf("%+v is granted %v", e, h.Machine.Granted)
			}
		}
	})
}

func FuzzListings(f *testing.F) {
	for _, text := range []string{
		"7 n[1-2],b 0 root\n", "RUN n[1-2]\n", "Job_Id: 7\n state = Running\n assigned_hostnames = a+b\n",
		"RUN 4*a:b:a\n", "Job Id: 7\n    exec_host = a/0-3+b\n\t.example/0*4\n",
		"<job_info><queue_info><job_list><JB_job_number>7</JB_job_number>" +
			"<queue_name>q@a</queue_name></job_list></queue_info></job_info>",
	} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		for _, hostsOf := range []func(string) (Listing, error){
			func(string) (Listing, error) { return parseSlurmListing(text, nil) },
			func(id string) (Listing, error) { return parseLSFListing(id, text, nil) },
			func(id string) (Listing, error) { return parsePBSListing(id, text, nil) },
			func(id string) (Listing, error) { return parseFluxListing(id, text, nil) },
			func(string) (Listing, error) { return append(parseOARJobs(text), Listing{})[0], nil },
			func(string) (Listing, error) {
				tasks, err := parseQueueTasks(text, nil)
				return append(tasks, Listing{})[0], err
			},
		} {
			l, _ := (&Scheduler{listJob: hostsOf}).list("7")
			seen := map[string]bool{}
			for _, name := range l.Hosts {
				if _, err := hostlist.ParseName(name); err != nil || seen[name] {
					t.Fatalf("%q is listed twice, or is no name", name)
				}
				seen[name] = true
			}
		}
	})
}
