package cmdline

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/rankrun/rankrun/internal/base/mca"
	"github.com/rankrun/rankrun/internal/base/words"
	"github.com/rankrun/rankrun/internal/cluster/alloc"
	"github.com/rankrun/rankrun/internal/model/hostlist"
	"github.com/rankrun/rankrun/internal/system/hung"
	"github.com/rankrun/rankrun/internal/system/textfile"
)

// This file reads the settings that rankrun inherits from other launchers: Open MPI's parameter files and variables,
// and Hydra's variables that stand for no option. The user has not named these files, so none of them may keep a job
// from starting when its file system hangs.

// parameterTimeout is how long a parameter file gets to answer.
const parameterTimeout = 3 * time.Second

func (p *parser) inheritParameters() error {
	if err := p.inheritFromHydra(); err != nil {
		return err
	}
	p.probeHome()
	for _, paths := range [][]string{p.siteParameterFiles(), p.userParameterFiles()} {
		if err := p.readParameterFiles(paths); err != nil {
			return err
		}
	}
	for _, entry := range p.Process.Env {
		name, value, _ := strings.Cut(entry, "=")
		for _, prefix := range []string{ompiPrefix, prtePrefix} {
			if key, ok := strings.CutPrefix(name, prefix); ok && value != "" {
				if err := p.inheritParameter("the variable "+name, key, value); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

// inheritParameter takes a parameter from a variable or a file. Those serve other launchers too, so a parameter that
// rankrun cannot follow only draws a note.
func (p *parser) inheritParameter(source, key, value string) error {
	known, err := p.applyParameter(key, value)
	// Of the unknown parameters, only those about placement deserve a note. Schedulers and outer launchers set many
	// others, which change nothing that a user would see.
	if !known && isForLauncher(key) && words.HasPrefix(key, "rmaps_", "hwloc_") {
		err = errNoEffect
	}
	switch {
	case errors.Is(err, errNoEffect):
		p.Note(fmt.Sprintf("%s has no effect: %v", source, err))
	case err != nil:
		return fmt.Errorf("%s: %w", source, err)
	}
	return nil
}

// inheritFromHydra reads the variables of MPICH's and Intel's launchers that stand for no option.
func (p *parser) inheritFromHydra() error {
	getenv := p.Process.Getenv
	if path := getenv("HYDRA_HOST_FILE"); path != "" {
		p.hosts.defaultFile = hostFile{path: path, style: hostlist.Hydra}
	} else if path := getenv("I_MPI_HYDRA_HOST_FILE"); path != "" {
		p.hosts.defaultFile = hostFile{path: path, style: hostlist.File}
		// A word such as allcores is no count, and leaves the default.
		p.hosts.defaultSlots, _ = hostlist.ParseCount(getenv("I_MPI_PERHOST"))
	}

	if p.Dialect == Intel {
		p.Job.Timeout, _ = parseDuration(getenv("I_MPI_JOB_TIMEOUT"))
	}

	// The extra arguments are for whatever Hydra would start hosts with. They apply only if that is a remote shell.
	launcher := cmp.Or(getenv("HYDRA_BOOTSTRAP"), getenv("HYDRA_LAUNCHER"), getenv("I_MPI_HYDRA_BOOTSTRAP"), "ssh")
	if alloc.SetsHydraArgs(getenv) || launcher != "ssh" && launcher != "rsh" {
		return nil
	}
	for _, name := range []string{
		"I_MPI_HYDRA_BOOTSTRAP_EXEC_EXTRA_ARGS", "HYDRA_LAUNCH_EXTRA_ARGS", "HYDRA_LAUNCHER_EXTRA_ARGS",
	} {
		text := getenv(name)
		if text == "" || strings.HasPrefix(text, "--") { // ssh has no long option, so these are for something else.
			continue
		}
		args, err := splitWords(text)
		if err != nil {
			return fmt.Errorf("the variable %s: %w", name, err)
		}
		p.Job.Shell.Args = args
	}
	return nil
}

// probeHome finds out once whether the home directory hangs, so that nothing later waits for it.
func (p *parser) probeHome() {
	if paths := p.userParameterFiles(); paths != nil && hung.Probe(parameterTimeout, paths[0]) != nil {
		p.Job.HomeHangs = true
		p.Note(fmt.Sprintf(
			"the home directory %s has not answered in %s, so rankrun does without its settings and caches there",
			p.Process.Getenv("HOME"), words.Duration(parameterTimeout)))
	}
}

// siteParameterFiles returns the parameter files of the first Open MPI on PATH.
func (p *parser) siteParameterFiles() []string {
	home := p.Process.Getenv("HOME")
	somethingHangs := p.Job.HomeHangs
	for _, directory := range filepath.SplitList(p.Process.Getenv("PATH")) {
		// After one timeout, each further directory below the home directory would most likely cost another.
		if somethingHangs && strings.HasPrefix(directory, home+"/") {
			continue
		}
		_, err := hung.Within(parameterTimeout/3, directory, func() (os.FileInfo, error) {
			return os.Lstat(p.Process.resolve(filepath.Join(directory, "ompi_info")))
		})
		if hung.Is(err) {
			somethingHangs = true
			p.Note(fmt.Sprint("an Open MPI's parameter files may be missed, since ", err))
		}
		if err == nil {
			etc := filepath.Join(directory, "../etc")
			if etc == "/usr/etc" || etc == "/etc" { // This is a distribution's package.
				etc = "/etc/openmpi"
			}
			return []string{etc + "/openmpi-mca-params.conf", etc + "/prte-mca-params.conf"}
		}
	}
	return nil
}

func (p *parser) userParameterFiles() []string {
	if home := p.Process.Getenv("HOME"); home != "" && !p.Job.HomeHangs {
		return []string{home + "/.openmpi/mca-params.conf", home + "/.prte/mca-params.conf"}
	}
	return nil
}

// readParameterFiles takes files of one file system, and so gives up on all of them if one hangs. It skips a file
// that cannot be read, as Open MPI does.
func (p *parser) readParameterFiles(paths []string) error {
	for _, path := range paths {
		text, err := hung.Within(parameterTimeout, path, func() (string, error) {
			return textfile.Read("parameter file", p.Process.resolve(path))
		})
		if hung.Is(err) {
			p.Note(fmt.Sprintf("%v, so rankrun goes on without the settings there", err))
			return nil
		}
		if err := p.inheritFromFile(path, text); err != nil {
			return err
		}
	}
	return nil
}

func (p *parser) inheritFromFile(path, text string) error {
	for _, line := range mca.Parse(text) {
		variable := ompiPrefix + line.Key
		p.env.setByFiles = append(p.env.setByFiles, variable)
		if strings.HasPrefix(line.Key, "btl_tcp_if_") {
			p.env.interfaces = append(p.env.interfaces, variable+"="+line.Value)
		}
		source := fmt.Sprintf("%s:%d: %s", path, line.Number, line.Key)
		if err := p.inheritParameter(source, line.Key, line.Value); err != nil {
			return err
		}
	}
	return nil
}
