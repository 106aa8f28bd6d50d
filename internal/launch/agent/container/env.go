package container

import (
	"cmp"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/rankrun/rankrun/internal/inspect/record"
)

// This file chooses the variables that take rankrun's settings and its recorder into a container.
//
// Each is set for both runtimes, because a command named singularity may be either. Apptainer makes no remark on
// Singularity's variable if its own has the same value.

// settingPrefixes begin the variables that stand for the runtimes' options.
func settingPrefixes() []string { return []string{"APPTAINER_", "SINGULARITY_"} }

// passPrefixes begin the variables that the runtimes set in the container, whatever their options are.
func passPrefixes() []string { return []string{"APPTAINERENV_", "SINGULARITYENV_"} }

// A Job is what rankrun has to get into a container.
type Job struct {
	Own      []string // the names of the variables that rankrun sets for all ranks, or leaves to the user
	Given    []string // the names of those that the user has set with rankrun's options
	Recorder string   // the path of a copy in one of the job's own directories; empty if there is none
}

// Adapt changes the environment that Find was given, which must not yet have been used to start a rank.
func (l *Launch) Adapt(job Job) {
	settings := l.librarySettings()
	var added []string
	for name, value := range settings {
		if _, isChosen := l.env[name]; !isChosen {
			l.env[name], added = value, append(added, name)
		}
	}
	if !l.seesShm() {
		maps.DeleteFunc(l.env, func(name, _ string) bool { return strings.HasSuffix(name, "_backing_directory") })
	} else if l.hasOwnDev() {
		l.bind("/dev") // The runtimes refuse to bind /dev/shm alone over their own.
	}
	l.preload(job.Recorder)
	if !l.cleansEnv() && !l.InScript {
		return
	}
	for _, name := range slices.Concat(job.Own, slices.Collect(maps.Keys(settings)), interfaceSettings()) {
		l.passShared(name, l.evaluates() && !l.InScript && !slices.Contains(job.Given, name))
	}
	if l.cleansEnv() {
		for _, name := range job.Given {
			l.passShared(name, false)
		}
	}
	if l.InScript { // It may not reach its container this time, and a program outside must not get these settings.
		maps.DeleteFunc(l.env, func(name, _ string) bool { return slices.Contains(added, name) })
	}
}

// interfaceSettings choose the network. If they were lost, ranks might use one on which they cannot reach each other.
func interfaceSettings() []string {
	return []string{
		"OMPI_MCA_btl_tcp_if_include", "OMPI_MCA_btl_tcp_if_exclude", "UCX_NET_DEVICES", "FI_TCP_IFACE",
		"FI_SOCKETS_IFACE",
	}
}

// UserNamespaceSettings keep MPI libraries from reaching into each other's processes, which the kernel refuses between
// user namespaces. The libraries then copy through shared memory.
func UserNamespaceSettings() map[string]string {
	return map[string]string{
		"UCX_POSIX_USE_PROC_LINK":                  "n",
		"UCX_MODULES":                              "^cma",
		"OMPI_MCA_btl_vader_single_copy_mechanism": "none",
		"MPIR_CVAR_CH4_CMA_ENABLE":                 "0",
		"FI_SHM_DISABLE_CMA":                       "1",
	}
}

// MakesUserNamespace reports whether a command is unshare with an option that makes a user namespace.
func MakesUserNamespace(argv []string) bool {
	if path.Base(argv[0]) != "unshare" {
		return false
	}
	for _, arg := range argv[1:] {
		long, isLong := strings.CutPrefix(arg, "--")
		switch {
		case !strings.HasPrefix(arg, "-"):
			return false
		case long == "user" || strings.HasPrefix(long, "map-") || !isLong && strings.ContainsAny(arg, "Urc"):
			return true
		}
	}
	return false
}

// librarySettings returns what MPI libraries need in this container.
func (l *Launch) librarySettings() map[string]string {
	settings := map[string]string{}
	if l.hasOwnUsers() || l.hasOwnPids() {
		settings = UserNamespaceSettings()
	}
	// Open MPI takes a segment for its own if the process that has made it has the same id, and then crashes.
	if l.hasOwnPids() || !l.seesShm() && !l.sharesNamespaces() {
		settings["OMPI_MCA_btl"] = "^vader,sm"
	}
	// UCX looks for a peer under the id that the peer knows itself by, and fails unless some process has that.
	if l.hasOwnPids() {
		settings["UCX_TLS"] = "^sm"
	}
	return settings
}

// seesShm reports whether the container can be given the host's /dev/shm.
func (l *Launch) seesShm() bool { return !l.lacksDev() && (!l.hasOwnDev() || !l.site.forbidsBinds) }

// bind has a path of the host's appear at the same place in the container.
func (l *Launch) bind(path string) {
	// The runtimes join two such lists, and a script that sets one would replace what is added to it here.
	name := "BIND"
	if l.assigned["APPTAINER_BIND"] != "" || l.assigned["SINGULARITY_BIND"] != "" {
		name = "BINDPATH"
	}
	list := strings.TrimPrefix(l.either(settingPrefixes(), name)+","+path, ",")
	for _, prefix := range settingPrefixes() {
		l.env[prefix+name] = list
	}
}

// either returns the value that the user has given a variable for either runtime.
func (l *Launch) either(prefixes []string, name string) string {
	return cmp.Or(l.env[prefixes[0]+name], l.env[prefixes[1]+name])
}

// preload replaces the host's recorder, which the image may not see, with the job's copy.
func (l *Launch) preload(recorder string) {
	const name = "LD_PRELOAD"
	isInShm := strings.HasPrefix(recorder, "/dev/shm/")
	if isInShm && !l.seesShm() || !isInShm && l.site.forbidsBinds {
		recorder = ""
	}
	users := record.Preload(l.env[name], "")
	if l.env[name] = record.Preload(users, recorder); l.env[name] == "" {
		delete(l.env, name)
	}
	if recorder == "" {
		return
	}
	if !isInShm {
		l.bind(recorder)
	}
	assigned, isAssigned := l.assigned[name]
	if l.cleansEnv() {
		users = ""
	} else if isAssigned {
		users = assigned
	}
	switch inside := l.either(passPrefixes(), name); {
	case l.isSetByOption(name), isAssigned && l.InScript && !l.cleansEnv():
	case inside != "":
		l.setInside(name, record.Preload(inside, recorder))
	case l.evaluates() && !strings.ContainsAny(users, special):
		l.setInside(name, "${"+name+":-"+users+"}:"+recorder) // This keeps what the image itself preloads.
	case l.cleansEnv():
		l.setInside(name, recorder)
	}
}

// special are the characters that mean something within "${NAME:-...}".
const special = "$`\\\"'{}"

// passShared passes in a variable, unless the user does. If it yields, a value that the image sets wins.
func (l *Launch) passShared(name string, yields bool) {
	// These describe the host's files, and would hide the image's own.
	isForHost := slices.Contains([]string{"PATH", "LD_LIBRARY_PATH", "LD_PRELOAD", "HOME", "PWD"}, name)
	value, isSet := l.env[name]
	_, isAssigned := l.assigned[name] // The command changes it on the way, and the runtime passes that value in.
	switch {
	case isAssigned && !l.cleansEnv():
	case !isSet || isForHost || l.isSetByOption(name) || l.either(passPrefixes(), name) != "":
	case yields && !strings.ContainsAny(value, special):
		l.setInside(name, "${"+name+":-"+value+"}")
	default:
		l.setInside(name, l.quote(value))
	}
}

func (l *Launch) setInside(name, value string) {
	for _, prefix := range passPrefixes() {
		l.env[prefix+name] = value
	}
}

func (l *Launch) isSetByOption(name string) bool {
	return slices.ContainsFunc(l.listed("env"), func(entry string) bool { return strings.HasPrefix(entry, name+"=") })
}

// quote keeps the runtime from expanding a value. The runtime itself escapes double quotes.
func (l *Launch) quote(value string) string {
	if !l.evaluates() {
		return value
	}
	return strings.NewReplacer(`\`, `\\`, "$", `\$`, "`", "\\`").Replace(value)
}

// Pass returns the further variables that take one rank's own, each NAME=VALUE, into the container.
func (l *Launch) Pass(entries []string) (passed []string) {
	if !l.cleansEnv() && !l.InScript {
		return nil
	}
	for _, entry := range entries {
		for _, prefix := range passPrefixes() {
			passed = append(passed, prefix+l.quote(entry))
		}
	}
	return passed
}
