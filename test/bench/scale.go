package main

import (
	"fmt"

	"github.com/rankrun/rankrun/test/sim"
)

// This file reports the simulation of thousands of hosts.

// benchSimulation reports what 4,096 hosts, and a tenth of them, cost the first host and one rank.
func benchSimulation() error {
	const each = 64
	fmt.Println("\n| Agents | Ranks | Fenced, MB | First host: links | MB in | MB out | Messages in | Messages out | " +
		"Peak memory, MB | Bytes to one rank | Seconds |\n|---|---|---|---|---|---|---|---|---|---|---|")
	for _, hosts := range []int{410, 4096} {
		f, err := sim.Run(hosts, each)
		if err != nil {
			return err
		}
		fmt.Printf("| %d | %d | %.1f | %d | %.1f | %.0f | %d | %d | %.0f | %d | %.1f |\n",
			hosts, hosts*each, float64(hosts*each*sim.AddressSize)/1e6, f.Links,
			float64(f.BytesIn)/1e6, float64(f.BytesOut)/1e6, f.MessagesIn, f.MessagesOut,
			float64(f.Memory)/1e6, f.ToRank, f.Time.Seconds())
	}
	return nil
}
