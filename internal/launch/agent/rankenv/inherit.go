package rankenv

import (
	"maps"
	"slices"
	"strings"

	"github.com/rankrun/rankrun/internal/base/words"
	"github.com/rankrun/rankrun/internal/cluster/alloc"
	"github.com/rankrun/rankrun/internal/inspect/record"
	"github.com/rankrun/rankrun/internal/launch/tune"
	"github.com/rankrun/rankrun/internal/model/jobinfo"
)

// This file decides which variables a rank inherits from the launcher, and which from its agent.

// Inherited returns the environment that an app's ranks get from their user and their host.
// agentEnv is the agent's own, and dir is the ranks' working directory.
func Inherited(agentEnv []string, dir string, app jobinfo.App) Env {
	own, env := Parse(agentEnv), Parse(app.Env)
	tune.Undo(own)
	tune.Undo(env)
	otherUser := own["USER"] != "" && env["USER"] != "" && own["USER"] != env["USER"]
	fromHost := func(name string) bool { return isPerHost(name) || otherUser && isPerUser(name) }
	// Most variables are the same on both sides. Those stay, and need not be classified.
	maps.DeleteFunc(env, func(name, value string) bool {
		ownValue, hasOwn := own[name]
		return (!hasOwn || ownValue != value) && fromHost(name)
	})
	for name, value := range own {
		if _, given := env[name]; given {
			continue
		}
		if fromHost(name) || !app.EnvOnly && !alloc.IsStepVariable(name) {
			env[name] = value
		}
	}
	if app.Prefix != "" {
		env.Prepend("PATH", app.Prefix+"/bin")
		env.Prepend("LD_LIBRARY_PATH", app.Prefix+"/lib")
	}
	env["PWD"] = dir
	maps.DeleteFunc(env, leadsToLauncher)
	env.set(app.Set...)
	return env
}

// isPerHost reports whether a variable's value holds only on the host that set it.
func isPerHost(name string) bool {
	switch name {
	case "TMPDIR", "TMP", "TEMP", "HOSTNAME", "HOST", "GPU_DEVICE_ORDINAL", "ZE_AFFINITY_MASK",
		"DISPLAY", "XAUTHORITY", "XDG_RUNTIME_DIR", "XDG_SESSION_ID", "DBUS_SESSION_BUS_ADDRESS",
		"KRB5CCNAME", "SSH_AUTH_SOCK", "SSH_CLIENT", "SSH_CONNECTION", "SSH_TTY":
		return true
	}
	return strings.HasSuffix(name, "_VISIBLE_DEVICES") || strings.HasPrefix(name, "SLINGSHOT_") ||
		alloc.IsHostVariable(name)
}

// isPerUser reports whether a variable describes the account, which may differ between hosts.
func isPerUser(name string) bool {
	return slices.Contains([]string{"USER", "LOGNAME", "HOME", "SHELL", "MAIL"}, name)
}

// leadsToLauncher reports whether a variable connects a rank to a launcher. One that is inherited leads to another
// job's launcher.
func leadsToLauncher(name, value string) bool {
	name = strings.TrimPrefix(strings.TrimPrefix(name, "APPTAINERENV_"), "SINGULARITYENV_")
	// A rank that spawns passes on the shared-memory directory of its own host.
	if strings.HasSuffix(name, "_backing_directory") {
		return strings.Contains(value, "/rankrun.")
	}
	switch name {
	case record.Variable, record.ExcusesVariable,
		"MPI_LOCALRANKID", "MPI_LOCALNRANKS", "MPIR_CVAR_PMI_VERSION",
		"OMPI_MCA_orte_launch", "OMPI_MCA_ess", "OMPI_MCA_orte_hnp_uri", "OMPI_MCA_orte_local_daemon_uri",
		"OMPI_MCA_orte_precondition_transports", "I_MPI_PMI_LIBRARY", "I_MPI_PMI",
		"PALS_RANKID", "PALS_LOCAL_RANKID", "PALS_LOCAL_SIZE":
		return true
	}
	if strings.HasPrefix(name, "PMIX_") {
		// These configure the PMIx library, and are the user's.
		return !words.HasPrefix(name, "PMIX_MCA_", "PMIX_INSTALL_PREFIX", "PMIX_PREFIX", "PMIX_DESTDIR", "PMIX_DEBUG")
	}
	return words.HasPrefix(name,
		"PMI_", "OMPI_COMM_WORLD_", "OMPI_MCA_ess_base_jobid", "OMPI_MCA_ess_base_vpid", "OMPI_MCA_orte_ess_")
}
