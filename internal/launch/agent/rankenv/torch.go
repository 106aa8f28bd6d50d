package rankenv

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/rankrun/rankrun/internal/link/msg"
	"github.com/rankrun/rankrun/internal/model/jobinfo"
	"github.com/rankrun/rankrun/internal/model/topo"
)

// This file holds the variables that torchrun sets.

// The names under which PyTorch is told to end a rank after an error in NCCL. The older one serves up to version 2.1,
// and later versions print a warning if it is set.
const asyncErrors, oldAsyncErrors = "TORCH_NCCL_ASYNC_ERROR_HANDLING", "NCCL_ASYNC_ERROR_HANDLING"

// A Torch is what --torch gives the ranks of one app on one host.
type Torch struct {
	launch      *msg.Launch
	shared      Env
	setsThreads bool
}

// ForTorch removes those variables from an app's environment that its result replaces. secret is the job's.
func ForTorch(env Env, launch *msg.Launch, secret string) *Torch {
	world, id := launch.World, sha256.Sum256([]byte("torch"+secret))
	t := &Torch{launch: launch, setsThreads: env["OMP_NUM_THREADS"] == "", shared: Env{
		"MASTER_ADDR":                  launch.Torch.Address,
		"MASTER_PORT":                  strconv.Itoa(launch.Torch.Port),
		"WORLD_SIZE":                   strconv.Itoa(world.Size),
		"LOCAL_WORLD_SIZE":             strconv.Itoa(len(launch.Ranks)),
		"GROUP_RANK":                   strconv.Itoa(slices.Index(world.Layout.HostIDs, launch.HostID)),
		"GROUP_WORLD_SIZE":             strconv.Itoa(world.Hosts),
		"ROLE_NAME":                    "default",
		"ROLE_WORLD_SIZE":              strconv.Itoa(world.Size),
		"TORCHELASTIC_RUN_ID":          fmt.Sprintf("%x", id[:8]),
		"TORCHELASTIC_RESTART_COUNT":   "0",
		"TORCHELASTIC_MAX_RESTARTS":    "0",
		"TORCHELASTIC_USE_AGENT_STORE": "False", // so that rank 0 serves the store
	}}
	if name := launch.Torch.GlooInterfaces[launch.HostID]; name != "" && env["GLOO_SOCKET_IFNAME"] == "" {
		t.shared["GLOO_SOCKET_IFNAME"] = name
	}
	if env[asyncErrors] == "" && env[oldAsyncErrors] == "" {
		t.shared[asyncErrors] = "1"
	}
	if t.setsThreads {
		delete(env, "OMP_NUM_THREADS")
	}
	delete(env, "TORCHELASTIC_ERROR_FILE") // It is an outer job's.
	for name := range Parse(t.ForRank(launch.Ranks[0])) {
		delete(env, name)
	}
	return t
}

// UseOldNames gives the variables the names that PyTorch read up to version 2.1.
func (t *Torch) UseOldNames() {
	if value, isSet := t.shared[asyncErrors]; isSet {
		t.shared[oldAsyncErrors] = value
	}
}

// ForRank returns all the variables of a rank.
func (t *Torch) ForRank(assignment jobinfo.Assignment) []string {
	env := maps.Clone(t.shared)
	env["RANK"], env["ROLE_RANK"] = strconv.Itoa(assignment.Rank), strconv.Itoa(assignment.Rank)
	env["LOCAL_RANK"] = strconv.Itoa(assignment.LocalRank)
	if threads := t.threads(assignment); t.setsThreads && threads > 0 {
		env["OMP_NUM_THREADS"] = strconv.Itoa(threads)
	}
	return env.List()
}

// threads returns a bound rank's share of its cores. As under torchrun, a rank that is not bound gets 1, or no limit
// if it is alone on its host.
func (t *Torch) threads(assignment jobinfo.Assignment) int {
	if assignment.CPUs == nil {
		return min(1, len(t.launch.Ranks)-1)
	}
	sharing := 0
	for _, other := range t.launch.Ranks {
		if other.CPUs.Intersect(assignment.CPUs) != nil {
			sharing++
		}
	}
	cores := len(t.launch.Topology.Holding(assignment.CPUs)[topo.Core])
	return max(1, cores/max(1, sharing))
}
