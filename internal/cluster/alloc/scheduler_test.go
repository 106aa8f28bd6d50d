package alloc

import (
	"slices"
	"testing"
)

func TestEverySchedulerFillsTheRequiredFields(t *testing.T) {
	for _, s := range Schedulers() {
		for field, filled := range map[string]bool{
			"names":         !slices.Contains([]string{s.Name, s.Hydra, s.PLM, s.RAS, s.program}, ""),
			"variables":     s.variables.all != nil && s.variables.allocation != nil,
			"jobID":         s.jobID != nil,
			"hostsVariable": s.hostsVariable != nil,
			"readHosts":     s.readHosts != nil,
			"starters":      s.starters != nil,
			"Command":       s.Command != nil,
			"StartsAtOnce":  s.StartsAtOnce > 0,
			"Advice":        s.Advice != "",
			"listJob":       s.listJob != nil,
			"rankOf":        (s.rankOf == nil) == (s.launcher == ""),
			"Shared":        s.Shared == nil || s.Shared.FailedHosts != nil && s.Shared.hostVariable != "",
		} {
			if !filled {
				t.Errorf("%s lacks %s", s.Name, field)
			}
		}
	}
}

func TestInstalled(t *testing.T) {
	onPath(t, "bsub sbatch qconf")
	var names []string
	for _, s := range Installed() {
		names = append(names, s.Name)
	}
	if want := []string{"Slurm", "Grid Engine", "LSF"}; !slices.Equal(names, want) {
		t.Errorf("got %q, want %q", names, want)
	}
}
