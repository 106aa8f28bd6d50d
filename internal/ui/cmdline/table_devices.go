package cmdline

import (
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/rankrun/rankrun/internal/model/hostlist"
	"github.com/rankrun/rankrun/internal/model/jobinfo"
)

// This file holds the options for GPUs, for memory and for PyTorch.

func deviceRows() []Option {
	return []Option{
		{
			Names: "--gpus-per-rank -gpus-per-proc -g", Values: "N", Variables: []string{"RANKRUN_GPUS_PER_RANK"},
			Help: "Give each rank N GPUs, and an even share of the cores nearest to them. Without -n, the job gets " +
				"one rank for every N GPUs. The default is 0, which assigns no GPUs.",
			apply: oneValue((*parser).setGPUCount),
		},
		{
			Names: "--gpu-visibility", Values: "WHICH", Variables: []string{"RANKRUN_GPU_VISIBILITY"},
			Help: "Choose which GPUs a rank sees once it has been given some. With own, the default, it sees only " +
				"its own. With own-first, it sees all of the job's GPUs on its host, with its own first. With " +
				"all, the default for --torch, it sees them in their usual order.",
			apply: oneValue((*parser).setVisibility),
		},
		{
			Names: "--mem-bind -membind", Values: "POLICY", Variables: []string{"HYDRA_MEMBIND", "RANKRUN_MEM_BIND"},
			Help: "Choose where each rank's memory comes from: only the NUMA nodes of its CPUs (local), all NUMA " +
				"nodes in turn (interleave), or only those in a list such as 0,1. The default is none, which sets " +
				"no policy. Hydra's bind:LIST and interleave:LIST, and PALS's list:0:1, work too.",
			apply: oneValue((*parser).setMemoryPolicy),
		},
		{
			Names: "--torch", Variables: []string{"RANKRUN_TORCH"},
			Help:  "Set the variables that torchrun sets, so that a script for torch.distributed runs unchanged.",
			apply: turnOn(func(p *parser) *bool { return &p.Job.Torch }),
		},
	}
}

// setGPUCount also takes Hydra's AUTO, which is its default.
func (p *parser) setGPUCount(text string) (err error) {
	before, count := p.Job.Request.GPUsPerRank, 0
	if text != "0" && text != "AUTO" {
		count, err = hostlist.ParseCount(text)
	}
	if len(p.segments) > 1 && count != before {
		p.Note(fmt.Sprintf("a job has one number of GPUs for each rank, so %d holds for all its ranks", count))
	}
	p.Job.Request.GPUsPerRank = count
	return err
}

func (p *parser) setMemoryPolicy(text string) (err error) {
	before := p.Job.Memory
	text = strings.TrimPrefix(strings.TrimPrefix(text, "verbose,"), "quiet,")
	if word, _, _ := strings.Cut(text, ":"); slices.Contains([]string{"nexttouch", "rank", "prefer", "mask_mem"},
		word) {
		p.Note(fmt.Sprintf("the memory policy %s has no effect; rankrun has local, interleave and lists of nodes",
			word))
		return nil
	}
	p.Job.Memory, err = jobinfo.ParseMemoryPolicy(text)
	if len(p.segments) > 1 && !reflect.DeepEqual(before, p.Job.Memory) {
		p.Note(fmt.Sprintf("a job has one memory policy, so %.40q holds for all its ranks", text))
	}
	return err
}

func (p *parser) setVisibility(text string) error {
	visibility, isKnown := map[string]jobinfo.GPUVisibility{
		"own": jobinfo.OwnGPUs, "own-first": jobinfo.OwnGPUsFirst, "all": jobinfo.AllGPUs,
	}[text]
	if !isKnown {
		return fmt.Errorf("%.40q is not a visibility; choose own, own-first or all", text)
	}
	p.Job.GPUVisibility, p.placement.visibilityGiven = visibility, true
	return nil
}
