// Package container makes ranks work in the containers of Apptainer and Singularity.
//
// Find recognizes such a command, also in a script, and works out from its options and from the runtime's installation
// how far the ranks are isolated. Adapt and Pass then give the variables that lead through that isolation. The command
// line is never changed, since the runtimes take all that is needed from variables.
//
// The package reads the program and the runtime's configuration through the fs.FS that it is given, with no time limit.
// It also follows the symbolic links to the runtime.
package container

import (
	"bytes"
	"cmp"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/rankrun/rankrun/internal/model/jobinfo"
)

// This file recognizes a command that starts a container, and finds out how far that is isolated.

// A Launch is a container in which an app's ranks run.
type Launch struct {
	jobinfo.Container

	// InScript is set if the command was found in a script. Its words may then be the shell's variables.
	InScript bool

	env      map[string]string
	assigned map[string]string
	site     site
}

// Find returns the container that the program at file starts, or nil. root is the file system.
func Find(root fs.FS, file string, argv []string, dir string, env map[string]string) *Launch {
	l := &Launch{env: env, assigned: map[string]string{}}
	words := argv
	var found bool
	if l.Container, found = jobinfo.FindContainer(argv); !found {
		words = scriptWords(scriptOf(root, file, argv, dir))
		if l.Container, found = jobinfo.FindContainer(words); !found {
			return nil
		}
		l.InScript = true
		l.addLooseOptions(words)
	}
	l.addAssignments(words)
	l.site = readSite(root, l.Runtime, dir, env["PATH"])
	return l
}

// scriptOf returns the start of the shell code that a command runs, or "".
func scriptOf(root fs.FS, file string, argv []string, dir string) string {
	operand := slices.IndexFunc(argv[1:], func(arg string) bool { return !strings.HasPrefix(arg, "-") }) + 1
	isNotForEnv := func(arg string) bool { return !strings.Contains(arg, "=") }
	switch next := slices.IndexFunc(argv[1:], isNotForEnv) + 1; {
	case path.Base(file) == "env" && next > 0:
		return scriptOf(root, Resolve(dir, argv[next]), argv[next:], dir)
	case !isShell(file):
		code := readScript(root, file, "#!")
		interpreter, _, _ := strings.Cut(code, "\n")
		if code != runImage && !slices.ContainsFunc(strings.Fields(strings.TrimPrefix(interpreter, "#!")), isShell) {
			return ""
		}
		return code
	case operand == 0:
		return ""
	case operand > 1 && strings.HasSuffix(argv[operand-1], "c"):
		return argv[operand]
	}
	return readScript(root, Resolve(dir, argv[operand]), "")
}

func isShell(file string) bool {
	return slices.Contains([]string{"sh", "bash", "dash", "zsh", "ksh"}, path.Base(file))
}

// runImage is the shell code that an image's file stands for.
const runImage = "singularity run image"

// readScript returns the start of a regular file, if that begins with prefix.
func readScript(root fs.FS, name, prefix string) string {
	const maxSize = 64 << 10
	if info, err := fs.Stat(root, within(name)); err != nil || !info.Mode().IsRegular() {
		return ""
	}
	file, err := root.Open(within(name))
	if err != nil {
		return ""
	}
	defer func() { _ = file.Close() }() // It has only been read.
	start := make([]byte, len(prefix))
	if _, err := io.ReadFull(file, start); err != nil || string(start) != prefix {
		return ""
	}
	rest, _ := io.ReadAll(io.LimitReader(file, maxSize)) // What was read before an error is still of use.
	// An image's file can be run too, and its first line names this program.
	if bytes.HasPrefix(rest, []byte("/usr/bin/env run-singularity\n")) {
		return runImage
	}
	return prefix + string(rest)
}

// scriptWords splits shell code into words, without comments and quotes.
func scriptWords(code string) (words []string) {
	if !strings.Contains(code, "apptainer") && !strings.Contains(code, "singularity") {
		return nil
	}
	isSeparator := func(r rune) bool { return strings.ContainsRune(" \t\r\n\\\"';&|()", r) }
	for line := range strings.Lines(code) {
		fields := append(strings.FieldsFunc(line, isSeparator), "#")
		comment := slices.IndexFunc(fields, func(field string) bool { return field[0] == '#' })
		words = append(words, fields[:comment]...)
	}
	for i := 1; i < len(words); i++ { // The runtime's name may be in a variable.
		if words[i-1][0] == '$' && words[i] == "exec" && i+1 < len(words) && words[i+1][0] == '-' {
			words[i-1] = "apptainer"
		}
	}
	return words
}

// addLooseOptions adds the isolating options that stand anywhere in a script, which often keeps them in a variable,
// and the options of its further containers.
func (l *Launch) addLooseOptions(words []string) {
	for next, found := jobinfo.FindContainer(l.Command); found; next, found = jobinfo.FindContainer(next.Command) {
		maps.Copy(l.Options, next.Options)
	}
	for _, name := range []string{"cleanenv", "compat", "contain", "containall", "no-eval"} {
		isOption := func(word string) bool { return word == "--"+name || strings.HasSuffix(word, "=--"+name) }
		if slices.ContainsFunc(words, isOption) {
			l.Options[name] = []string{"true"}
		}
	}
}

// addAssignments notes the variables that the command itself sets, as with env or export.
func (l *Launch) addAssignments(words []string) {
	for _, word := range words {
		if name, value, ok := strings.Cut(word, "="); ok {
			l.assigned[name] = value
		}
	}
}

// values returns an option's values, from the command line or else from the variable that stands for it.
func (l *Launch) values(option string) []string {
	if given := l.Options[option]; given != nil {
		return given
	}
	name := strings.ToUpper(strings.ReplaceAll(option, "-", "_"))
	if option == "pid" || option == "net" {
		name = "UNSHARE_" + name
	}
	for _, prefix := range settingPrefixes() {
		if value := cmp.Or(l.assigned[prefix+name], l.env[prefix+name]); value != "" {
			return []string{value}
		}
	}
	return nil
}

// has reports whether any of some options is on.
func (l *Launch) has(options ...string) bool {
	return slices.ContainsFunc(options, func(option string) bool {
		values := l.values(option)
		return values != nil && !slices.Contains([]string{"0", "f", "false"}, strings.ToLower(values[len(values)-1]))
	})
}

// listed returns the items of an option that takes lists with commas.
func (l *Launch) listed(option string) []string {
	return strings.Split(strings.Join(l.values(option), ","), ",")
}

func (l *Launch) cleansEnv() bool { return l.has("cleanenv", "containall", "compat") }

// evaluates reports whether the runtime expands the variables that are passed in, as a shell does in double quotes.
func (l *Launch) evaluates() bool { return !l.has("no-eval", "compat") }

// hasOwnDev reports whether each container has a /dev of its own, and so its own /dev/shm.
func (l *Launch) hasOwnDev() bool {
	return l.has("contain", "containall", "compat") || l.site.hasMinimalDev
}

func (l *Launch) lacksDev() bool { return slices.Contains(l.listed("no-mount"), "dev") }

// sharesNamespaces reports whether all ranks of a host join one container.
func (l *Launch) sharesNamespaces() bool {
	return l.has("sharens") || strings.HasPrefix(l.Image, "instance://")
}

func (l *Launch) hasOwnPids() bool {
	return l.has("pid", "containall", "compat") && !l.has("no-pid") && !l.sharesNamespaces()
}

func (l *Launch) hasOwnUsers() bool {
	return (l.has("userns", "fakeroot") || !l.site.isPrivileged) && !l.sharesNamespaces()
}

// KnownImage returns the image as the command names it, or "" if only a script knows it.
func (l *Launch) KnownImage() string {
	if l.InScript {
		return ""
	}
	return l.Image
}

// A site is how the runtime is installed on this host.
type site struct {
	isPrivileged  bool // it needs no user namespace
	hasMinimalDev bool
	forbidsBinds  bool
}

// readSite returns the usual, unprivileged installation if the runtime is not on the search path.
func readSite(root fs.FS, runtime, dir, searchPath string) (s site) {
	candidates := []string{Resolve(dir, runtime)}
	if !strings.Contains(runtime, "/") {
		candidates = nil
		for _, directory := range filepath.SplitList(searchPath) {
			candidates = append(candidates, Resolve(dir, path.Join(directory, runtime)))
		}
	}
	exists := func(name string) bool {
		_, err := fs.Stat(root, within(name))
		return err == nil
	}
	i := slices.IndexFunc(candidates, exists)
	if i < 0 {
		return s
	}
	file := candidates[i]
	if target, err := filepath.EvalSymlinks(file); err == nil { // Apptainer installs singularity as a link.
		file = target
	}
	name, prefix := path.Base(file), path.Dir(path.Dir(file))
	settings := readSettings(root, path.Join(prefix, "etc", name, name+".conf"), path.Join("/etc", name, name+".conf"))
	isSetuid := exists(path.Join(prefix, "libexec", name, "bin/starter-suid")) && settings["allow setuid"] != "no"
	return site{
		isPrivileged:  isSetuid || os.Geteuid() == 0,
		hasMinimalDev: settings["mount dev"] == "minimal",
		forbidsBinds:  settings["user bind control"] == "no",
	}
}

// readSettings reads the first of some configuration files that is there.
func readSettings(root fs.FS, files ...string) map[string]string {
	settings := map[string]string{}
	for _, file := range files {
		text, err := fs.ReadFile(root, within(file))
		if err != nil {
			continue
		}
		for line := range strings.Lines(string(text)) {
			key, value, _ := strings.Cut(line, "=")
			settings[strings.TrimSpace(key)] = strings.TrimSpace(value)
		}
		break
	}
	return settings
}

// Resolve returns the path of a file that a command in dir names.
func Resolve(dir, name string) string {
	if path.IsAbs(name) {
		return name
	}
	return dir + "/" + strings.TrimPrefix(name, "./")
}

// within turns an absolute path into a name in an fs.FS.
func within(name string) string { return strings.TrimPrefix(path.Clean(name), "/") }
