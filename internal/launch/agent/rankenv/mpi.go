package rankenv

import (
	"crypto/sha256"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/rankrun/rankrun/internal/link/msg"
	"github.com/rankrun/rankrun/internal/model/jobinfo"
	"github.com/rankrun/rankrun/internal/system/scratch"
	"github.com/rankrun/rankrun/internal/wireup/pmix"
)

// This file holds the variables that the agent sets for MPI libraries and for users' scripts.

// A Host is what an agent contributes to the environment of its ranks.
type Host struct {
	Env     []string // the agent's own
	AgentID string
	Secret  string // the job's namespace prefix, which is the same on all hosts
	ShmDir  string // the job's directory in shared memory, if any
}

// ForApp returns the environment that an app's ranks on one host share. dir is their working directory.
func ForApp(host Host, dir string, launch *msg.Launch, app jobinfo.App) Env {
	const include, exclude = "OMPI_MCA_btl_tcp_if_include", "OMPI_MCA_btl_tcp_if_exclude"
	env := Inherited(host.Env, dir, app)
	isChosen := func(name string) bool {
		_, given := env[name]
		return given || slices.Contains(app.Chosen, name)
	}
	fallback := defaults(host, launch)
	if isChosen(include) {
		delete(fallback, exclude) // Open MPI refuses to have both.
	}
	for name, value := range fallback {
		if !isChosen(name) {
			env[name] = value
		}
	}
	env.set(forWorld(host, dir, launch)...)
	env.setCommand(app.Argv)
	return env
}

// setCommand sets the variables from which Open MPI 3 and 4 fill in "command" and "argv" of MPI_INFO_ENV. Long
// arguments are left out, because a second copy of them could be more than Linux lets a program start with.
func (e Env) setCommand(argv []string) {
	const maxArguments = 32 << 10
	delete(e, "OMPI_ARGV") // A spawned rank has inherited its parent's.
	if len(argv) == 0 {
		return
	}
	e["OMPI_COMMAND"] = filepath.Base(argv[0])
	if arguments := strings.Join(argv[1:], " "); arguments != "" && len(arguments) <= maxArguments {
		e["OMPI_ARGV"] = arguments
	}
}

// defaults returns the settings that yield to the user's own.
func defaults(host Host, launch *msg.Launch) Env {
	env := Env{
		// Ranks write to pipes. Left to buffer, they would hold back their logs, and lose them in a crash.
		"OMPI_MCA_ess_base_stream_buffering": "0",
		"OMPI_MCA_ompi_stream_buffering":     "0",
		"GFORTRAN_UNBUFFERED_PRECONNECTED":   "y",
		"PYTHONUNBUFFERED":                   "1",
		// Open MPI 4 would otherwise prefer a scheduler's PMI library.
		"OMPI_MCA_pmix": "^s1,s2,cray,isolated",
	}
	if launch.Oversubscribed {
		env["OMPI_MCA_mpi_oversubscribe"] = "1"
	}
	if launch.World.Hosts > 1 && launch.World.Size > pmix.MaxListedRanks {
		// This component reorders ranks, which MPI leaves optional. It prints an error for each peer whose host it is
		// not told.
		env["OMPI_MCA_topo"] = "^treematch"
	}
	if network := launch.Network; network.Avoid != nil {
		env["OMPI_MCA_btl_tcp_if_exclude"] = "127.0.0.1/8," + strings.Join(network.Avoid, ",")
		env["UCX_NET_DEVICES"] = strings.Join(slices.Concat(network.Ports, network.Use), ",")
		for _, name := range []string{"FI_TCP_IFACE", "FI_SOCKETS_IFACE", "MPIR_CVAR_NEMESIS_TCP_NETWORK_IFACE"} {
			env[name] = network.Use[0]
		}
	}
	if host.ShmDir != "" {
		for _, component := range []string{"btl_vader", "btl_sm", "osc_sm", "osc_rdma"} {
			env["OMPI_MCA_"+component+"_backing_directory"] = host.ShmDir
		}
	}
	return env
}

// forWorld returns the variables that Open MPI and users' scripts read about a world.
func forWorld(host Host, dir string, launch *msg.Launch) []string {
	var firstRanks, sizes []string
	for app, first := range launch.World.FirstRanks() {
		firstRanks = append(firstRanks, strconv.Itoa(first))
		sizes = append(sizes, strconv.Itoa(launch.World.AppSizes[app]))
	}
	omniPathKey := sha256.Sum256([]byte(host.Secret))
	return []string{
		scratch.Marker + "=" + host.AgentID,
		"OMPI_COMM_WORLD_SIZE=" + strconv.Itoa(launch.World.Size),
		"OMPI_COMM_WORLD_LOCAL_SIZE=" + strconv.Itoa(len(launch.Ranks)),
		"OMPI_UNIVERSE_SIZE=" + strconv.Itoa(launch.World.Universe),
		"OMPI_NUM_APP_CTX=" + strconv.Itoa(len(sizes)),
		"OMPI_FIRST_RANKS=" + strings.Join(firstRanks, " "),
		"OMPI_APP_CTX_NUM_PROCS=" + strings.Join(sizes, " "),
		"OMPI_MCA_initial_wdir=" + dir,
		fmt.Sprintf("OMPI_MCA_orte_precondition_transports=%x-%x", omniPathKey[:8], omniPathKey[8:16]),
		// Without these two, Open MPI 4 takes each rank for a job of its own, and its ranks bind themselves.
		"OMPI_MCA_schizo=ompi",
		"OMPI_MCA_orte_bound_at_launch=1",
	}
}

// ForRank returns the variables that tell a rank its numbers.
func ForRank(assignment jobinfo.Assignment) []string {
	return []string{
		"OMPI_COMM_WORLD_RANK=" + strconv.Itoa(assignment.Rank),
		"OMPI_COMM_WORLD_LOCAL_RANK=" + strconv.Itoa(assignment.LocalRank),
		"OMPI_COMM_WORLD_NODE_RANK=" + strconv.Itoa(assignment.NodeRank),
	}
}
