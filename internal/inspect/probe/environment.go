package probe

import (
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/rankrun/rankrun/internal/base/words"
	"github.com/rankrun/rankrun/internal/model/facts"
)

// Environment returns the variables that may be saved: none of a scheduler's or a login's own, and values only where they are known to be harmless.
func Environment(entries []string) map[string]string {
	env, temp := map[string]string{}, "\x00"
	for _, entry := range entries {
		if directory, ok := strings.CutPrefix(entry, "TMPDIR="); ok {
			temp = directory
		}
	}
	for _, entry := range entries {
		switch name, value, _ := strings.Cut(entry, "="); {
		case isNoise(name):
		case !isHarmless(name) || mayHoldSecret(value):
			env[name] = facts.Hidden
		case name == "PATH": // Grid Engine puts the job's temp directory there
			env[name] = strings.Join(slices.DeleteFunc(strings.Split(value, ":"), func(directory string) bool { return directory == temp }), ":")
		default:
			env[name] = value
		}
	}
	return env
}

func isNoise(name string) bool {
	return words.HasPrefix(name, "SGE_", "JOB_", "PE_HOSTFILE", "QRSH_", "SLURM", "SRUN_", "SBATCH_", "SALLOC_", "PBS_", "LSB_", "LSF_", "LS_", "SSH_", "XDG_", "BASH_FUNC_", "_") ||
		slices.Contains(strings.Fields(`ARC PE NSLOTS NHOSTS NQUEUES NCPUS QUEUE REQNAME REQUEST RESTARTED ENVIRONMENT HOSTNAME HOST TMP TMPDIR TEMP PWD OLDPWD SHLVL
			SHELL TERM TZ MAIL LOGNAME DISPLAY MOTD_SHOWN TMOUT PS1 PS2 COLUMNS LINES DBUS_SESSION_BUS_ADDRESS`), name)
}

// mayHoldSecret looks for a password in an address, and for a variable that is passed on.
func mayHoldSecret(value string) bool { return secretMarks().MatchString(value) }

var secretMarks = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`:[^/:]*@|=`) })

func isHarmless(name string) bool {
	isSecret := slices.ContainsFunc([]string{"KEY", "TOKEN", "SECRET", "PASS", "AUTH", "CRED", "LICEN", "ENV_LIST", "ARGS", "PRECONDITION", "UUID"}, func(part string) bool {
		return strings.Contains(strings.ToUpper(name), part)
	})
	return !isSecret && (facts.IsSearchPath(name) || facts.IsMPISetting(name) || words.HasPrefix(name, "OMP_", "LC_") ||
		strings.HasSuffix(name, "_NUM_THREADS") || strings.HasSuffix(name, "_VISIBLE_DEVICES") || name == "LANG")
}
