package probe

import (
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/rankrun/rankrun/internal/base/words"
	"github.com/rankrun/rankrun/internal/cluster/alloc"
	"github.com/rankrun/rankrun/internal/model/facts"
)

// This file picks the environment variables that a check may compare between hosts and save.

// Environment returns the variables that may be saved. It leaves out those of a scheduler or a login, and hides each
// value that is not known to be harmless.
func Environment(entries []string) map[string]string {
	temp := "\x00" // Without TMPDIR, this matches no directory.
	for _, entry := range entries {
		if directory, ok := strings.CutPrefix(entry, "TMPDIR="); ok {
			temp = directory
		}
	}
	isTemp := func(directory string) bool { return directory == temp }
	env := map[string]string{}
	for _, entry := range entries {
		switch name, value, _ := strings.Cut(entry, "="); {
		case isIncidental(name):
		case !isHarmless(name) || mayHoldSecret(value):
			env[name] = facts.Hidden
		case name == "PATH": // A scheduler may add the job's temporary directory, which differs between jobs.
			env[name] = strings.Join(slices.DeleteFunc(strings.Split(value, ":"), isTemp), ":")
		default:
			env[name] = value
		}
	}
	return env
}

// isIncidental reports whether a variable differs between jobs, hosts or logins without meaning that anything is wrong.
func isIncidental(name string) bool {
	login := strings.Fields(`HOSTNAME HOST TMP TMPDIR TEMP PWD OLDPWD SHLVL SHELL TERM TZ MAIL LOGNAME DISPLAY
		MOTD_SHOWN TMOUT PS1 PS2 COLUMNS LINES DBUS_SESSION_BUS_ADDRESS`)
	return alloc.IsSchedulerVariable(name) || slices.Contains(login, name) ||
		words.HasPrefix(name, "SSH_", "XDG_", "BASH_FUNC_", "_")
}

// mayHoldSecret reports whether a value looks like an address with a password, or like the setting of another variable.
func mayHoldSecret(value string) bool { return secretMarks().MatchString(value) }

var secretMarks = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`:[^/:]*@|=`) })

// isHarmless reports whether a variable's name is of a kind that matters to MPI programs, and suggests no secret.
func isHarmless(name string) bool {
	for part := range strings.FieldsSeq("KEY TOKEN SECRET PASS AUTH CRED LICEN ENV_LIST ARGS PRECONDITION UUID") {
		if strings.Contains(strings.ToUpper(name), part) {
			return false
		}
	}
	return facts.IsSearchPath(name) || facts.IsMPISetting(name) || words.HasPrefix(name, "OMP_", "LC_") ||
		strings.HasSuffix(name, "_NUM_THREADS") || strings.HasSuffix(name, "_VISIBLE_DEVICES") || name == "LANG"
}
