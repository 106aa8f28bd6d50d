package facts

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/rankrun/rankrun/internal/base/words"
)

// This file holds the facts about a host's GPUs.

// A GPU is one card, however it is divided.
type GPU struct {
	Address string `json:"address"` // on the PCI bus
	Model   string `json:"model"`   // it begins with the vendor
	Granted bool   `json:"granted"` // the job may use it, or a part of it
}

// GPUs are those of one host. They are nil if they are not known, as in a check that an earlier release has saved, and
// empty if it has none.
type GPUs []GPU

// String counts the GPUs of each model, as in "2 GPUs (NVIDIA T4)" or "3 GPUs (1 AMD MI50 and 2 NVIDIA T4)".
func (gpus GPUs) String() string {
	counts := map[string]int{}
	for _, gpu := range gpus {
		counts[gpu.Model]++
	}
	if len(counts) == 0 {
		return "no GPU"
	}
	models := slices.Sorted(maps.Keys(counts))
	if len(models) > 1 {
		for i, model := range models {
			models[i] = strconv.Itoa(counts[model]) + " " + model
		}
	}
	return words.Count(len(gpus), "GPU") + " (" + strings.Join(models, " and ") + ")"
}

// Granted counts those that the job may use.
func (gpus GPUs) Granted() (count int) {
	for _, gpu := range gpus {
		if gpu.Granted {
			count++
		}
	}
	return count
}
