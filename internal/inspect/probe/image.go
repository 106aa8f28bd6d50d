package probe

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/rankrun/rankrun/internal/model/facts"
	"github.com/rankrun/rankrun/internal/model/jobinfo"
)

// This file starts a container, to find out whether its image works and holds the program and its libraries.

// imageMark begins the line by which the container shows that it has started. The program's path follows, if found.
const imageMark = "rankrun-in-image:"

// imageScript lists the libraries of the program $1, without running it, if the image has glibc's loader.
const imageScript = `program=$(command -v "$1") && [ -x "$program" ] || program=
echo "` + imageMark + `$program"
for loader in /lib64/ld-linux-x86-64.so.2 /lib/ld-linux-aarch64.so.1; do
	if [ -x $loader ] && $loader --verify "$program" 2>/dev/null; then
		LD_TRACE_LOADED_OBJECTS=1 exec $loader "$program"
	fi
done`

// ImageFiles returns a container's image, its program, and the libraries that it would load. runtime is the path of
// c.Runtime. An image that has no Path is not started, since the runtime might download it.
func (p Prober) ImageFiles(image facts.File, runtime string, c jobinfo.Container, env []string,
	dir string) []facts.File {
	if image.Path == "" {
		return []facts.File{image}
	}
	if _, err := os.Stat(image.Path); errors.Is(err, fs.ErrNotExist) {
		image.Trouble = "there is no file " + image.Path
		image.Fix = "Put it at the same path on every host."
		return []facts.File{image}
	}
	image.Build = Build(image.Path)
	program := facts.File{App: image.App, Role: facts.Program, Image: image.Name}
	if c.Verb == "exec" && len(c.Command) > 0 {
		program.Name = c.Command[0]
	}
	argv := slices.Concat([]string{runtime}, c.Start[1:], []string{"/bin/sh", "-c", imageScript, "sh", program.Name})
	argv[slices.Index(argv, c.Verb)] = "exec"
	// An image that is slow to unpack is not at fault, so a timeout leaves only its contents unknown.
	output, _ := p.Output(argv, env, dir, 20*time.Second)
	return readImageListing(output, image, program)
}

// readImageListing takes what the runtime and imageScript have printed.
func readImageListing(output string, image, program facts.File) []facts.File {
	_, listing, hasStarted := strings.Cut(output, imageMark)
	if !hasStarted {
		// An image need not have a shell.
		if _, fatal, found := strings.Cut(output, "FATAL:"); found && !strings.Contains(fatal, "/bin/sh") {
			image.Trouble = fmt.Sprintf("%.400s", strings.Join(strings.Fields(fatal), " "))
			if strings.Contains(output, "squashfuse") || strings.Contains(output, "/dev/fuse") {
				image.Fix = "This user cannot mount it. Add --unsquash before its name, or use a sandbox directory."
			}
		}
		return []facts.File{image}
	}
	if program.Name == "" {
		return []facts.File{image}
	}
	program.Path, listing, _ = strings.Cut(listing, "\n")
	libraries, complaint := parseLibraries(listing)
	program.Trouble = complaint
	if program.Path == "" {
		program.Trouble = "there is no such program"
	}
	for i := range libraries {
		libraries[i].App, libraries[i].Image = image.App, image.Name
	}
	return append([]facts.File{image, program}, libraries...)
}
