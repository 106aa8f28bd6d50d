package e2e

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
)

// This file tests the placement by GPUs, and memory policies. The hosts' GPUs are stand-ins: see testdata/with_gpus.

const showGPUs = `sh -c 'echo $PMI_RANK ${CUDA_VISIBLE_DEVICES-unset}'`

// withGPUs runs a script on a host that has three GPUs, of which the last is beside CPU 0.
func withGPUs(t *testing.T, script string) result {
	t.Helper()
	return here(t).run("cat >script <<'END'\n%s\nEND\nunshare -rm with_gpus '1 1 0' bash script", script)
}

func TestRanksAreToldTheirGPUs(t *testing.T) {
	t.Parallel()
	const two = "rankrun -n 2 --oversubscribe "
	for command, want := range map[string][]string{
		two:                               {"0 unset", "1 unset"},
		"CUDA_VISIBLE_DEVICES=2,0 " + two: {"0 2,0", "1 2,0"},
		"CUDA_VISIBLE_DEVICES=2,0 " + two + "-g 1":      {"0 2", "1 0"},
		two + "-x CUDA_VISIBLE_DEVICES=1,2 -g 1":        {"0 2", "1 1"},
		two + "--gpus-per-rank 1":                       {"0 GPU-222", "1 GPU-000"},
		two + "--map-by device=gpu":                     {"0 GPU-000", "1 GPU-111"},
		two + "-g 1 --gpu-visibility own-first":         {"0 GPU-222,GPU-000,GPU-111", "1 GPU-000,GPU-111,GPU-222"},
		two + "-g 1 --gpu-visibility all":               {"0 unset", "1 unset"},
		"CUDA_DEVICE_ORDER=PCI_BUS_ID " + two + "-g 1 ": {"0 2", "1 0"},
	} {
		withGPUs(t, command+" "+showGPUs).exits(0).prints(want...)
	}
	withGPUs(t, "CUDA_VISIBLE_DEVICES=1 rankrun -n 1 -g 2 echo started").
		fails(1, `may use 1 of the 3 on \S+, because CUDA_VISIBLE_DEVICES is "1"`).prints()
	withGPUs(t, "rankrun -g 1 -n 1 echo started : -n 1 -env CUDA_VISIBLE_DEVICES 1 true").
		fails(2, "different variables for GPUs").prints()
	withGPUs(t, "mount -t tmpfs tmpfs /proc/driver; rankrun -n 1 -g 1 echo started").fails(1, "has none").prints()
}

func TestRanksThatAllUseOneGPUDrawOneWarning(t *testing.T) {
	t.Parallel()
	r := withGPUs(t, `job() { rankrun -n 2 --oversubscribe sh -c "sleep 10 3</dev/nvidia$1; :" 2>&1 | grep -c idle; }
		job 0 >same & job '$PMI_RANK' >own & CUDA_VISIBLE_DEVICES=0 job 0 >only & wait
		echo $(cat same own only)`)
	r.ok().prints("1 0 0")
}

// PRRTE's maps are those of its test/offline/golden, and mpibind's those of its test-suite/expected. For Tioga they
// are the table of Frontier's manual, whose hosts are built alike. Each rank is a GPU's number and its first CPU.
func TestPublishedMapsOfGPUs(t *testing.T) {
	t.Parallel()
	dir := topologies(t)
	const prrte = "4nvidia-turin --host localhost:8 --rank-by slot "
	for options, want := range map[string]string{
		prrte + "-n 4 --map-by device=gpu --bind-to core":            "0@16 1@32 2@96 3@112",
		prrte + "-n 2 --map-by device=gpu --bind-to core":            "0@16 1@32",
		prrte + "-n 4 --map-by device=gpu:interleave --bind-to core": "0@16 2@96 1@32 3@112",
		prrte + "-n 2 --map-by device=gpu:interleave --bind-to core": "0@16 2@96",
		prrte + "-n 2 --map-by device=gpu:ndev=2 --bind-to package":  "0,1@0 2,3@64",
		prrte + "-n 8 --map-by device=gpu:shared --bind-to core":     "0@16 1@32 2@96 3@112 0@17 1@33 2@97 3@113",
		prrte + "-n 8 --map-by ppr:2:device=gpu --bind-to core":      "0@16 0@17 1@32 1@33 2@96 2@97 3@112 3@113",

		"4nvidia-lassen -n 1 -g 4":             "0,1,2,3@8",
		"4nvidia-lassen -n 2 -g 2":             "0,1@8 2,3@96",
		"4nvidia-lassen -n 2 -g 1 --cpus 8-87": "0@8 1@48",
		"4nvidia-lassen -n 40 -g 1":            tenOn(0, 8) + tenOn(1, 48) + tenOn(2, 96) + tenOn(3, 136),
		"4amd-corona -n 1 -g 4":                "0,1,2,3@0",
		"4amd-corona -n 2 -g 2":                "0,1@0 2,3@24",
		"4amd-corona -n 8 -g 1":                "0@6 0@9 1@12 1@15 2@30 2@33 3@42 3@45",
		"8amd-tioga -g 1":                      "4@0 5@8 2@16 3@24 6@32 7@40 0@48 1@56",
	} {
		stem, options, _ := strings.Cut(options, " ")
		file := fmt.Sprintf("%s/gpu-%s.xml", dir, stem)
		r := here(t).run("rankrun topo --json %[1]s && rankrun plan --json --topology %[1]s %s", file, options).exits(0)
		if got := gpusAndFirstCPUs(t, r.stdout); got != strings.TrimSpace(want) {
			t.Errorf("%s %s:\n got %s\nwant %s", stem, options, got, want)
		}
	}
}

func TestTheManualsPlanWithGPUs(t *testing.T) {
	t.Parallel()
	here(t).run("rankrun plan --gpus-per-rank 1 --topology %s/gpu-8amd-tioga.xml", topologies(t)).
		ok().asIn("docs/gpus.md", "plan")
}

// tenOn returns the words of ten ranks that share a GPU, and have a core of four threads each.
func tenOn(gpu, firstCPU int) (text string) {
	for rank := range 10 {
		text += fmt.Sprintf("%d@%d ", gpu, firstCPU+4*rank)
	}
	return text
}

// gpusAndFirstCPUs reads the JSON of topo, and then that of plan.
func gpusAndFirstCPUs(t *testing.T, text string) string {
	type gpu struct{ Address string }
	var machine struct{ GPUs []gpu }
	var plan struct {
		Ranks []struct {
			CPUs string
			GPUs []string
		}
	}
	decoder := json.NewDecoder(strings.NewReader(text))
	if decoder.Decode(&machine) != nil || decoder.Decode(&plan) != nil {
		t.Fatalf("this is not a machine and a plan: %.500s", text)
	}
	var ranks []string
	for _, rank := range plan.Ranks {
		var numbers []string
		for _, address := range rank.GPUs {
			numbers = append(numbers, fmt.Sprint(slices.Index(machine.GPUs, gpu{address})))
		}
		first := strings.FieldsFunc(rank.CPUs, func(r rune) bool { return r == ',' || r == '-' })[0]
		ranks = append(ranks, strings.Join(numbers, ",")+"@"+first)
	}
	return strings.Join(ranks, " ")
}

func memoryIsTakenFromTheChosenNodes(g guest) {
	for option, want := range map[string][]string{
		"":                         {"0 node0 default", "1 node1 default"},
		"--mem-bind none":          {"0 node0 default", "1 node1 default"},
		"--mem-bind local":         {"0 node0 bind:0", "1 node1 bind:1"},
		"--mem-bind interleave":    {"0 node0 node1 interleave:0-1", "1 node0 node1 interleave:0-1"},
		"--mem-bind 1":             {"0 node1 bind:1", "1 node1 bind:1"},
		"--mem-bind=list:1:0":      {"0 node1 bind:1", "1 node0 bind:0"},
		"-membind bind:0":          {"0 node0 bind:0", "1 node0 bind:0"},
		"-membind interleave:0,1 ": {"0 node0 node1 interleave:0-1", "1 node0 node1 interleave:0-1"},
	} {
		g.asUser("rankrun -n 2 %s pages", option).ok().prints(want...)
	}
	// The agent's threads get their own policy back, and an unbound rank is given one too.
	g.asUser(`rankrun -n 1 --mem-bind 1 sh -c 'pages; sleep 1; cat /proc/$PPID/task/*/numa_maps | grep -c bind; :'`).
		ok().prints("0 node1 bind:1", "0")
	g.asUser("rankrun -n 2 --mem-bind list:0:2 pages").fails(1,
		"names NUMA node 2, but .* only from nodes 0-1").prints()
}

// The cgroup denies GPU 0, which is beside the first cores.
func gpusStayInTheDeviceCgroup(g guest) {
	g.asRoot(`mkdir limits && mount -t cgroup -o devices cgroup limits && mkdir limits/job &&
		echo 'c 1:7 rwm' >limits/job/devices.deny || exit
		cat >script <<'END'
echo $$ >limits/job/cgroup.procs
rankrun -g 1 sh -c 'echo $(cpus) $CUDA_VISIBLE_DEVICES'
END
		unshare -m with_gpus '0-1 2-3 0-1' bash script; status=$?; rmdir limits/job; umount limits; exit $status`).
		ok().prints("0 0-1 GPU-222", "1 2-3 GPU-111")
}
