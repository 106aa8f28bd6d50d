package failure

import (
	"strings"

	"github.com/rankrun/rankrun/internal/model/jobinfo"
)

// This file explains why Apptainer or Singularity has refused to start a rank's program.

// RuntimeAdvice returns what to do about a container runtime's last message in an ended rank's output, or "".
func (in *Inspector) RuntimeAdvice(rank jobinfo.Proc) string {
	output, _ := in.Tails.errorsOf(rank, 0)
	return runtimeAdvice(output)
}

func runtimeAdvice(output string) string {
	_, fatal, _ := strings.Cut(output, "FATAL:")
	switch fatal = strings.TrimSpace(fatal); {
	case strings.Contains(fatal, "/dev/fuse"):
		return "the container's image cannot be mounted, since this user may not use FUSE.\n" +
			"Add --unsquash before the image's name, or use a sandbox directory."
	case strings.HasPrefix(fatal, "stat ") && strings.Contains(fatal, "no such file"):
		return "the container does not see the program.\n" +
			"If that is on the host, add --bind with its directory before the image's name, and give its full path."
	}
	return ""
}
