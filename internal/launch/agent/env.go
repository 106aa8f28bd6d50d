package agent

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/rankrun/rankrun/internal/base/words"
	"github.com/rankrun/rankrun/internal/inspect/record"
	"github.com/rankrun/rankrun/internal/launch/tune"
	"github.com/rankrun/rankrun/internal/link/msg"
	"github.com/rankrun/rankrun/internal/model/jobinfo"
	"github.com/rankrun/rankrun/internal/system/scratch"
)

// An environment is variables by name.
type environment map[string]string

func parseEnv(entries []string) environment {
	env := make(environment, len(entries))
	env.set(entries...)
	return env
}

func (e environment) set(entries ...string) {
	for _, entry := range entries {
		if name, value, ok := strings.Cut(entry, "="); ok {
			e[name] = value
		}
	}
}

func (e environment) prepend(name, directory string) {
	e[name] = strings.TrimSuffix(directory+":"+e[name], ":")
}

func (e environment) list() []string {
	entries := make([]string, 0, len(e))
	for _, name := range slices.Sorted(maps.Keys(e)) {
		entries = append(entries, name+"="+e[name])
	}
	return entries
}

// A site is what an agent adds to the environment of its ranks.
type site struct {
	env        []string // the agent's own
	id, family string
	shm, dir   string
}

// userEnv returns the environment that an app's ranks on one host get from their user and their host.
func userEnv(site site, app jobinfo.App) environment {
	own, env := parseEnv(site.env), parseEnv(app.Env)
	tune.Undo(own)
	tune.Undo(env)
	otherUser := own["USER"] != "" && env["USER"] != "" && own["USER"] != env["USER"]
	fromHost := func(name string) bool { return hostOwns(name) || otherUser && userOwns(name) }
	maps.DeleteFunc(env, func(name, _ string) bool { return fromHost(name) })
	for name, value := range own {
		if _, given := env[name]; fromHost(name) || !given && !app.EnvOnly && !describesStep(name) {
			env[name] = value
		}
	}
	if app.Prefix != "" {
		env.prepend("PATH", app.Prefix+"/bin")
		env.prepend("LD_LIBRARY_PATH", app.Prefix+"/lib")
	}
	env["PWD"] = site.dir
	maps.DeleteFunc(env, launcherOwns)
	env.set(app.Set...)
	return env
}

// appEnv returns the environment that an app's ranks on one host share.
func appEnv(site site, launch *msg.Launch, app jobinfo.App) environment {
	env := userEnv(site, app)
	if _, given := env["OMPI_MCA_btl_tcp_if_include"]; given || slices.Contains(app.Chosen, "OMPI_MCA_btl_tcp_if_include") {
		app.Chosen = append(slices.Clip(app.Chosen), "OMPI_MCA_btl_tcp_if_exclude") // Open MPI refuses to have both
	}
	for name, value := range defaults(site, launch) {
		if _, given := env[name]; !given && !slices.Contains(app.Chosen, name) {
			env[name] = value
		}
	}
	env.set(worldEnv(site, launch)...)
	return env
}

// hostOwns reports whether a variable's value holds only on the host that set it.
func hostOwns(name string) bool {
	switch name {
	case "TMPDIR", "TMP", "TEMP", "HOSTNAME", "HOST", "SGE_BINDING", "GPU_DEVICE_ORDINAL", "ZE_AFFINITY_MASK", "SLURMD_NODENAME",
		"SLURM_NODEID", "SLURM_CPUS_ON_NODE", "SLURM_GPUS_ON_NODE", "SLURM_TOPOLOGY_ADDR", "PBS_NODENUM", "PBS_VNODENUM", "PBS_TASKNUM",
		"SGE_JOB_SPOOL_DIR", "LSB_BIND_CPU_LIST", "DISPLAY", "XAUTHORITY", "XDG_RUNTIME_DIR", "XDG_SESSION_ID", "DBUS_SESSION_BUS_ADDRESS",
		"KRB5CCNAME", "SSH_AUTH_SOCK", "SSH_CLIENT", "SSH_CONNECTION", "SSH_TTY":
		return true
	}
	return strings.HasSuffix(name, "_VISIBLE_DEVICES") || strings.HasPrefix(name, "SLINGSHOT_")
}

// describesStep reports whether a variable of the agent's may be about the Slurm step that started the agents.
func describesStep(name string) bool { return words.HasPrefix(name, "SLURM_", "SRUN_") }

func userOwns(name string) bool {
	return slices.Contains([]string{"USER", "LOGNAME", "HOME", "SHELL", "MAIL"}, name)
}

// launcherOwns reports whether a variable leads to a launcher. One that is
// inherited leads to another job's.
func launcherOwns(name, value string) bool {
	if strings.HasSuffix(name, "_backing_directory") { // a spawning rank passes on its own host's
		return strings.Contains(value, "/rankrun.")
	}
	switch name {
	case record.Variable, "MPI_LOCALRANKID", "MPI_LOCALNRANKS", "MPIR_CVAR_PMI_VERSION", "OMPI_MCA_orte_launch", "OMPI_MCA_ess", "OMPI_MCA_orte_hnp_uri",
		"OMPI_MCA_orte_local_daemon_uri", "OMPI_MCA_orte_precondition_transports", "I_MPI_PMI_LIBRARY", "I_MPI_PMI":
		return true
	}
	return words.HasPrefix(name, "PMI_", "OMPI_COMM_WORLD_", "OMPI_MCA_ess_base_jobid", "OMPI_MCA_ess_base_vpid", "OMPI_MCA_orte_ess_") ||
		words.HasPrefix(name, "PMIX_") && !words.HasPrefix(name, "PMIX_MCA_", "PMIX_INSTALL_PREFIX", "PMIX_PREFIX", "PMIX_DESTDIR", "PMIX_DEBUG")
}

// defaults returns the settings that yield to the user's own.
func defaults(site site, launch *msg.Launch) environment {
	env := environment{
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
	if n := launch.Network; n.Avoid != nil {
		env["OMPI_MCA_btl_tcp_if_exclude"] = "127.0.0.1/8," + strings.Join(n.Avoid, ",")
		env["UCX_NET_DEVICES"] = strings.Join(slices.Concat(n.Ports, n.Use), ",")
		env["FI_TCP_IFACE"], env["FI_SOCKETS_IFACE"], env["MPIR_CVAR_NEMESIS_TCP_NETWORK_IFACE"] = n.Use[0], n.Use[0], n.Use[0]
	}
	if site.shm != "" {
		for _, component := range []string{"btl_vader", "btl_sm", "osc_sm", "osc_rdma"} {
			env["OMPI_MCA_"+component+"_backing_directory"] = site.shm
		}
	}
	return env
}

// worldEnv returns the variables that Open MPI and users' scripts read about a world.
func worldEnv(site site, launch *msg.Launch) []string {
	var firsts, sizes []string
	next := 0
	for _, size := range launch.World.AppSizes {
		firsts, sizes = append(firsts, strconv.Itoa(next)), append(sizes, strconv.Itoa(size))
		next += size
	}
	key := sha256.Sum256([]byte(site.family))
	return []string{
		scratch.Marker + "=" + site.id,
		"OMPI_COMM_WORLD_SIZE=" + strconv.Itoa(launch.World.Size),
		"OMPI_COMM_WORLD_LOCAL_SIZE=" + strconv.Itoa(len(launch.Ranks)),
		"OMPI_UNIVERSE_SIZE=" + strconv.Itoa(launch.World.Universe),
		"OMPI_NUM_APP_CTX=" + strconv.Itoa(len(sizes)),
		"OMPI_FIRST_RANKS=" + strings.Join(firsts, " "),
		"OMPI_APP_CTX_NUM_PROCS=" + strings.Join(sizes, " "),
		"OMPI_MCA_initial_wdir=" + site.dir,
		"OMPI_MCA_schizo=ompi",                                                         // or Open MPI 4 takes each rank for a job of its own
		"OMPI_MCA_orte_bound_at_launch=1",                                              // or its ranks bind themselves
		fmt.Sprintf("OMPI_MCA_orte_precondition_transports=%x-%x", key[:8], key[8:16]), // Omni-Path's job key
	}
}

func seatEnv(seat jobinfo.Assignment) []string {
	return []string{
		"OMPI_COMM_WORLD_RANK=" + strconv.Itoa(seat.Rank),
		"OMPI_COMM_WORLD_LOCAL_RANK=" + strconv.Itoa(seat.LocalRank),
		"OMPI_COMM_WORLD_NODE_RANK=" + strconv.Itoa(seat.NodeRank),
	}
}
