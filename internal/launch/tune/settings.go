package tune

import (
	"cmp"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/rankrun/rankrun/internal/base/mca"
	"github.com/rankrun/rankrun/internal/base/words"
)

// This file chooses the variables that keep MPI libraries from searching for fabrics.

// A Program is what ranks run, and in which surroundings.
type Program struct {
	Path    string
	Dir     string
	Env     map[string]string
	Library string   // the MPI library that its file names, if any
	Needed  []string // all the libraries that its file names
	RunPath []string // the directories in which its file tells the loader to look
}

// marker lists the variables that were set here, so that a job within a rank does not take them for the user's.
const marker = "RANKRUN_TUNED"

// exclusions returns Open MPI's components that serve only fabrics, by framework.
// Excluding these, instead of naming the wanted ones, leaves the library its own choice among the rest.
func exclusions() map[string]string {
	return map[string]string{"pml": "ucx", "mtl": "ofi,psm,psm2", "btl": "ofi,openib,uct,usnic"}
}

// Settings returns the variables for a job with no fabric and no GPU. Where the
// user or a file in root has chosen for a library, it returns that choice in their place.
func Settings(root fs.FS, p Program) (set, choices []string) {
	if choice := openMPIChoice(root, p); choice != "" {
		choices = append(choices, choice)
	} else {
		for framework, components := range exclusions() {
			set = append(set, "OMPI_MCA_"+framework+"=^"+components)
		}
	}
	if choice := ucxChoice(root, p); choice != "" {
		choices = append(choices, choice)
	} else {
		// UCX's memory hooks serve only RDMA. The cheaper mode "reloc" is no alternative, since it hangs UCX 1.13.
		set = append(set, "UCX_MEM_MMAP_HOOK_MODE=none")
	}
	slices.Sort(set)
	return set, choices
}

// Mark returns the variable by which Undo knows of set.
func Mark(set []string) string { return marker + "=" + strings.Join(set, " ") }

// Undo removes what an outer job has set, unless it has been changed since.
func Undo(env map[string]string) {
	for entry := range strings.FieldsSeq(env[marker]) {
		if name, value, _ := strings.Cut(entry, "="); env[name] == value {
			delete(env, name)
		}
	}
	delete(env, marker)
}

func openMPIChoice(root fs.FS, p Program) string {
	for _, name := range slices.Sorted(maps.Keys(p.Env)) {
		key, isParameter := strings.CutPrefix(name, "OMPI_MCA_")
		choosesComponents := isParameter && (exclusions()[key] != "" || isChoice(key, p.Env[name]))
		if choosesComponents || name == "FI_PROVIDER" || name == "UCX_TLS" {
			return name
		}
	}
	for _, file := range parameterFiles(p) {
		for _, line := range mca.Parse(read(root, file)) {
			// Open MPI complains of a variable that its override file has too.
			if isChoice(line.Key, line.Value) || exclusions()[line.Key] != "" && strings.Contains(file, "-override") {
				return fmt.Sprintf("%s in %s", line.Key, file)
			}
		}
	}
	return ""
}

// isChoice reports whether a parameter asks for anything that the exclusions would change.
func isChoice(key, value string) bool {
	if ours := exclusions()[key]; ours != "" {
		theirs, excludes := strings.CutPrefix(value, "^")
		return value != "" && (!excludes || slices.ContainsFunc(strings.Split(theirs, ","), func(name string) bool {
			return !slices.Contains(strings.Split(ours, ","), strings.TrimSpace(name))
		}))
	}
	concernsFabric := words.HasPrefix(key, "pml_ucx_", "pml_cm_", "mtl_", "btl_ofi_", "btl_openib_", "btl_uct_",
		"btl_usnic_", "opal_common_ucx_", "opal_common_ofi_")
	concernsMessages := strings.HasSuffix(key, "_verbose") || strings.Contains(key, "_warn_")
	// Further parameter files are not read here, so they may hold anything.
	namesFiles := words.HasPrefix(key, "mca_base_param_file", "mca_param_files", "mca_base_envar_file",
		"mca_base_override_param_file")
	return concernsFabric && !concernsMessages || namesFiles
}

// parameterFiles returns the user's, and those of every Open MPI that the program might load.
func parameterFiles(p Program) []string {
	directories := append(p.beside("etc"), "/etc/openmpi", "/etc/openmpi-x86_64", "/etc/openmpi-aarch64",
		"/usr/local/etc", cmp.Or(p.Env["OPAL_SYSCONFDIR"], "/etc"))
	files := []string{p.Env["HOME"] + "/.openmpi/mca-params.conf"}
	for _, directory := range directories {
		files = append(files, directory+"/openmpi-mca-params.conf", directory+"/openmpi-mca-params-override.conf")
	}
	return files
}

// libraryPath returns the directories in which the loader looks before it turns to the system's.
func (p Program) libraryPath() []string {
	return slices.Concat(filepath.SplitList(p.Env["LD_LIBRARY_PATH"]), p.RunPath)
}

// absolute resolves some directories as the loader does for the program.
func (p Program) absolute(directories []string) (resolved []string) {
	origin := strings.NewReplacer("$ORIGIN", path.Dir(p.Path), "${ORIGIN}", path.Dir(p.Path))
	for _, directory := range directories {
		directory = origin.Replace(directory)
		if !path.IsAbs(directory) {
			directory = path.Join(p.Dir, directory)
		}
		resolved = append(resolved, directory)
	}
	return resolved
}

// beside returns a directory, such as etc, of each installation that the program may take its MPI library from.
func (p Program) beside(name string) (directories []string) {
	search := p.libraryPath()
	if p.Library == "" { // an interpreter or a wrapper
		search = slices.Concat(search, []string{path.Dir(p.Path)}, filepath.SplitList(p.Env["PATH"]))
	}
	if prefix := p.Env["OPAL_PREFIX"]; prefix != "" {
		directories = append(directories, path.Join(prefix, name))
	}
	for _, directory := range p.absolute(search) {
		directories = append(directories, path.Join(directory, "..", name))
	}
	return slices.Compact(directories) // as for /usr/sbin and /usr/bin
}

func ucxChoice(root fs.FS, p Program) string {
	const prefix = "UCX_MEM_"
	for _, name := range slices.Sorted(maps.Keys(p.Env)) {
		if strings.HasPrefix(name, prefix) {
			return name
		}
	}
	return inUCXFiles(root, p, func(key, _ string) bool { return strings.HasPrefix(key, prefix) })
}

// UCXDevicesChoice says which of UCX's files in root chooses its network devices, or returns "" if none does.
func UCXDevicesChoice(root fs.FS, p Program) string {
	return inUCXFiles(root, p, func(key, value string) bool { return key == "UCX_NET_DEVICES" && value != "all" })
}

// inUCXFiles names the first setting that matches in the files that UCX may read, and its file.
func inUCXFiles(root fs.FS, p Program, matches func(key, value string) bool) string {
	usual := []string{"/etc/ucx", p.Env["HOME"], p.Env["UCX_CONFIG_DIR"], p.Dir}
	for _, directory := range slices.Concat(usual, p.beside("etc/ucx")) {
		file := directory + "/ucx.conf"
		for _, line := range mca.Parse(read(root, file)) {
			if matches(line.Key, line.Value) {
				return fmt.Sprintf("%s in %s", line.Key, file)
			}
		}
	}
	return ""
}

// within turns an absolute path into a name in an fs.FS.
func within(name string) string { return strings.TrimPrefix(path.Clean(name), "/") }

// read returns "" for a file that the library cannot read either.
func read(root fs.FS, name string) string {
	text, _ := fs.ReadFile(root, within(name))
	return strings.TrimPrefix(string(text), "\ufeff")
}
