package main

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/rankrun/rankrun/test/rig"
)

// This file times the placement of very large jobs.

// benchPlan times rankrun plan for a million ranks, against a tenth of them on a tenth of the hosts.
func benchPlan(rankrun, dir string, budget time.Duration) error {
	const ranks, hosts = 1_000_000, 8_000
	var files [2]string
	for i, count := range []int{hosts, hosts / 10} {
		var text strings.Builder
		for host := range count {
			fmt.Fprintf(&text, "n%d\n", host)
		}
		files[i] = dir + "/hosts" + strconv.Itoa(count)
		if err := os.WriteFile(files[i], []byte(text.String()), 0o600); err != nil {
			return err
		}
	}
	withGPUs := dir + "/gpus.xml"
	if err := os.WriteFile(withGPUs, []byte(machineWithGPUs()), 0o600); err != nil {
		return err
	}
	fmt.Println("\n| Planning 1,000,000 ranks | Pairs | Seconds | MB | Times the cost of 100,000 | |\n" +
		"|---|---|---|---|---|---|")
	for _, options := range []string{
		"",
		"--map-by node --bind-to core",
		"--map-by socket:SPAN --bind-to core",
		"-mca rmaps lama -mca rmaps_lama_map Nsbnch -mca rmaps_lama_bind 1c",
		"--gpus-per-rank 1",
		"--gpus-per-rank 1 --map-by core",
		"--map-by device=gpu:shared --bind-to core",
	} {
		topology := "package:2 numa:4 l3:2 core:8 pu:2"
		if strings.Contains(options, "gpu") {
			topology = withGPUs
		}
		plan := func(file string, ranks int) trial {
			argv := []string{
				rankrun, "plan", "--json", "--topology", topology, "--hostfile", file, "-n", strconv.Itoa(ranks),
			}
			return trial{argv: slices.Concat(argv, strings.Fields(options)), env: rig.Env(dir)}
		}
		large := plan(files[0], ranks)
		s, err := compare(large, plan(files[1], ranks/10), budget/4)
		if err != nil {
			return err
		}
		megabytes, err := large.peakMegabytes()
		if err != nil {
			return err
		}
		seconds, growth := quantile(s.ours, 0.5)/1000, quantile(s.ratios, 0.5)
		name := "even shares"
		if options != "" {
			name = "`" + options + "`"
		}
		met := seconds < 2 && megabytes < 500 && growth <= 12
		fmt.Printf("| %s | %d | %.2f | %.0f | %.1f | %s |\n",
			name, len(s.ratios), seconds, megabytes, growth, metOrMissed(met))
	}
	return nil
}

// machineWithGPUs returns hwloc's XML for 8 NUMA nodes, each of which has 16 cores of two hardware threads and a GPU.
func machineWithGPUs() string {
	text := "<topology>"
	for node := range 8 {
		open := func(kind string, cpus uint32) {
			text += fmt.Sprintf(`<object type="%s" cpuset="%#x%s">`, kind, cpus, strings.Repeat(",0x0", node))
		}
		open("NUMANode", 1<<32-1)
		for core := range 16 {
			open("Core", 3<<(2*core))
			for thread := range 2 {
				open("PU", 1<<(2*core+thread))
				text += "</object>"
			}
			text += "</object>"
		}
		text += fmt.Sprintf(`<object type="PCIDev" pci_busid="0000:%02x:00.0" pci_type="0302 [10de:20b0]"/></object>`,
			node)
	}
	return text + "</topology>"
}
