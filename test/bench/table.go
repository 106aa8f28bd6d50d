package main

import "fmt"

// This file prints the rows of a comparison.

const heading = "| Case | Peer | Pairs | rankrun, ms | Peer, ms | Median ratio | Quartiles | Target | |\n" +
	"|---|---|---|---|---|---|---|---|---|"

// print writes one row under heading.
func (s series) print(name, peer string, target float64) {
	digits := 2
	if target < 0.1 || target > 1 {
		digits = 3
	}
	median := quantile(s.ratios, 0.5)
	fmt.Printf("| %s | %s | %d | %.1f | %.1f | %.*f | %.*f to %.*f | %.2f | %s |\n",
		name, peer, len(s.ratios), quantile(s.ours, 0.5), quantile(s.theirs, 0.5),
		digits, median, digits, quantile(s.ratios, 0.25), digits, quantile(s.ratios, 0.75),
		target, metOrMissed(median <= target)+s.remark())
}

func metOrMissed(met bool) string {
	if met {
		return "met"
	}
	return "MISSED"
}
