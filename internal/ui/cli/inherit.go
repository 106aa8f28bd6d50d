package cli

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/rankrun/rankrun/internal/base/mca"
	"github.com/rankrun/rankrun/internal/base/words"
	"github.com/rankrun/rankrun/internal/cluster/alloc"
	"github.com/rankrun/rankrun/internal/model/hostlist"
	"github.com/rankrun/rankrun/internal/system/hung"
	"github.com/rankrun/rankrun/internal/system/textfile"
)

// inherit takes a parameter from a variable or a file. Those serve other
// launchers too, so one that rankrun cannot follow draws a note and no more.
func (c *command) inherit(source, key, value string) error {
	known, err := c.act(key, value)
	// Schedulers and outer launchers set many others, which change nothing that a user would see.
	if !known && isForLauncher(key) && (strings.HasPrefix(key, "rmaps_") || strings.HasPrefix(key, "hwloc_")) {
		err = errNoEffect
	}
	switch {
	case errors.Is(err, errNoEffect):
		c.note(fmt.Sprintf("%s has no effect: %v", source, err))
	case err != nil:
		return fmt.Errorf("%s: %w", source, err)
	}
	return nil
}

func (c *command) inheritSettings() error {
	if err := c.inheritFromHydra(); err != nil {
		return err
	}
	c.probeHome()
	for _, paths := range [][]string{c.siteParameterFiles(), c.userParameterFiles()} {
		if err := c.readParameterFiles(paths); err != nil {
			return err
		}
	}
	for _, entry := range c.env {
		name, value, _ := strings.Cut(entry, "=")
		for _, prefix := range []string{"OMPI_MCA_", "PRTE_MCA_"} {
			if key, ok := strings.CutPrefix(name, prefix); ok && value != "" {
				if err := c.inherit("the variable "+name, key, value); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

// inheritFromHydra reads the variables of MPICH's and Intel's launchers that stand for no option.
func (c *command) inheritFromHydra() (err error) {
	if path := c.get("HYDRA_HOST_FILE"); path != "" {
		c.defaultHosts = hostSource{path, hostlist.Hydra}
	} else if path := c.get("I_MPI_HYDRA_HOST_FILE"); path != "" {
		c.defaultHosts = hostSource{path, hostlist.File}
		c.defaultSlots, _ = hostlist.ParseCount(c.get("I_MPI_PERHOST")) // its words, such as allcores, mean the default
	}
	if alloc.SetsHydraArgs(c.get) || !slices.Contains([]string{"", "ssh", "rsh"}, cmp.Or(c.get("HYDRA_BOOTSTRAP"), c.get("HYDRA_LAUNCHER"), c.get("I_MPI_HYDRA_BOOTSTRAP"))) {
		return nil // the arguments are then a scheduler's
	}
	for _, name := range []string{"I_MPI_HYDRA_BOOTSTRAP_EXEC_EXTRA_ARGS", "HYDRA_LAUNCH_EXTRA_ARGS", "HYDRA_LAUNCHER_EXTRA_ARGS"} {
		if args := c.get(name); args != "" && !strings.HasPrefix(args, "--") { // ssh has no long option
			if c.spec.Shell.Args, err = splitWords(args); err != nil {
				return fmt.Errorf("the variable %s: %w", name, err)
			}
		}
	}
	return nil
}

// parameterTimeout is how long a parameter file gets to answer. Nobody has
// asked for it by name, so it must not keep a job from starting.
const parameterTimeout = 3 * time.Second

// probeHome finds out once whether the home directory hangs, so that nothing later waits for it.
func (c *command) probeHome() {
	if paths := c.userParameterFiles(); paths != nil && hung.Probe(parameterTimeout, paths[0]) != nil {
		c.spec.HomeHangs = true
		c.note(fmt.Sprintf("the home directory %s has not answered in %s, so rankrun does without its settings and caches there",
			c.get("HOME"), words.Duration(parameterTimeout)))
	}
}

// siteParameterFiles returns those of the Open MPI on PATH.
func (c *command) siteParameterFiles() []string {
	someHang := c.spec.HomeHangs
	for _, directory := range filepath.SplitList(c.get("PATH")) {
		if someHang && strings.HasPrefix(directory, c.get("HOME")+"/") { // it would cost the same wait
			continue
		}
		_, err := hung.Within(parameterTimeout/3, directory, func() (os.FileInfo, error) {
			return os.Lstat(filepath.Join(directory, "ompi_info"))
		})
		if hung.Is(err) {
			someHang = true
			c.note(fmt.Sprint("an Open MPI's parameter files may be missed, since ", err))
		}
		if err == nil {
			etc := filepath.Join(directory, "../etc")
			if etc == "/usr/etc" || etc == "/etc" {
				etc = "/etc/openmpi"
			}
			return []string{etc + "/openmpi-mca-params.conf", etc + "/prte-mca-params.conf"}
		}
	}
	return nil
}

func (c *command) userParameterFiles() []string {
	if home := c.get("HOME"); home != "" && !c.spec.HomeHangs {
		return []string{home + "/.openmpi/mca-params.conf", home + "/.prte/mca-params.conf"}
	}
	return nil
}

// readParameterFiles takes files of one file system. It passes over one that cannot be read, as Open MPI does.
func (c *command) readParameterFiles(paths []string) error {
	for _, path := range paths {
		text, err := hung.Within(parameterTimeout, path, func() (string, error) {
			return textfile.Read("parameter file", path)
		})
		if hung.Is(err) {
			c.note(fmt.Sprintf("%v, so rankrun goes on without the settings there", err))
			return nil
		}
		if err := c.takeParameters(path, text); err != nil {
			return err
		}
	}
	return nil
}

func (c *command) takeParameters(path, text string) error {
	for _, line := range mca.Parse(text) {
		c.chosen = append(c.chosen, "OMPI_MCA_"+line.Key)
		if strings.HasPrefix(line.Key, "btl_tcp_if_") {
			c.interfaces = append(c.interfaces, "OMPI_MCA_"+line.Key+"="+line.Value)
		}
		if err := c.inherit(fmt.Sprintf("%s:%d: %s", path, line.Number, line.Key), line.Key, line.Value); err != nil {
			return err
		}
	}
	return nil
}
