package cli

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/rankrun/rankrun/internal/hostlist"
	"github.com/rankrun/rankrun/internal/mca"
	"github.com/rankrun/rankrun/internal/textfile"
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
	for _, path := range c.parameterFiles() {
		if err := c.readParameterFile(path); err != nil {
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
	if c.get("SLURM_JOB_ID") != "" || !slices.Contains([]string{"", "ssh", "rsh"}, cmp.Or(c.get("HYDRA_BOOTSTRAP"), c.get("HYDRA_LAUNCHER"), c.get("I_MPI_HYDRA_BOOTSTRAP"))) {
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

// parameterFiles returns those of the Open MPI on PATH, and then the user's.
func (c *command) parameterFiles() (paths []string) {
	for _, folder := range filepath.SplitList(c.get("PATH")) {
		if _, err := os.Lstat(filepath.Join(folder, "ompi_info")); err == nil {
			etc := filepath.Join(folder, "../etc")
			if etc == "/usr/etc" || etc == "/etc" {
				etc = "/etc/openmpi"
			}
			paths = append(paths, etc+"/openmpi-mca-params.conf", etc+"/prte-mca-params.conf")
			break
		}
	}
	if home := c.get("HOME"); home != "" {
		paths = append(paths, home+"/.openmpi/mca-params.conf", home+"/.prte/mca-params.conf")
	}
	return paths
}

// readParameterFile passes over a file that cannot be read, as Open MPI does.
func (c *command) readParameterFile(path string) error {
	text, _ := textfile.Read("parameter file", path)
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
