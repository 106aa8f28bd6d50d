// Package gpus finds the GPUs of an agent's host, tells ranks which are theirs, and notices GPUs that stay idle.
//
// The launcher first asks for the devices, and Find keeps what it has found. The launcher's later assignments name GPUs
// by their numbers in that list. The package reads /proc and /sys, and opens no device.
package gpus

import (
	"os"
	"sync/atomic"

	"github.com/rankrun/rankrun/internal/launch/agent/rankenv"
	"github.com/rankrun/rankrun/internal/launch/thishost"
	"github.com/rankrun/rankrun/internal/link/msg"
	"github.com/rankrun/rankrun/internal/logic/visible"
	"github.com/rankrun/rankrun/internal/model/jobinfo"
	"github.com/rankrun/rankrun/internal/model/topo"
)

// This file keeps the host's GPUs between the search and the launch.

// A Host is the GPUs of one agent. It is safe for concurrent use.
type Host struct {
	choice atomic.Pointer[visible.Choice] // nil until Find has been called
}

// Find searches for the devices, and grants those GPUs that the ranks of app would see.
func (h *Host) Find(app jobinfo.App) topo.Devices {
	choice := find(app)
	h.choice.Store(&choice)
	return choice.Devices
}

func find(app jobinfo.App) visible.Choice {
	return visible.Grant(thishost.Devices(), rankenv.Inherited(os.Environ(), "", app))
}

// Prepare removes those variables from an app's environment that RankEnv replaces.
func (h *Host) Prepare(env rankenv.Env, launch *msg.Launch) {
	if launch.Ranks[0].GPUs != nil {
		for _, name := range h.choice.Load().Replaced(launch.GPUVisibility) {
			delete(env, name)
		}
	}
}

// RankEnv returns the variables that show a rank its GPUs, or nothing if it was given none.
func (h *Host) RankEnv(launch *msg.Launch, assignment jobinfo.Assignment) []string {
	if assignment.GPUs == nil {
		return nil
	}
	return h.choice.Load().ForRank(assignment.GPUs, launch.GPUVisibility)
}
