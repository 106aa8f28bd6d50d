package jobinfo

import (
	"path"
	"slices"
	"strings"
)

// This file reads the command lines of Apptainer and Singularity.

// A Container is a command that runs a program in an image.
type Container struct {
	Runtime string              // apptainer or singularity, with any directory that the command gives
	Start   []string            // the words from the runtime to the image, with both
	Verb    string              // exec or run
	Options map[string][]string // by long name: the values, with "true" for an option that takes none
	Image   string
	Command []string // with exec, the program and its arguments; with run, the arguments of the image's run script
}

// valuedContainerOptions are the options whose value may be the next word.
const valuedContainerOptions = `add-caps app apply-cgroups authfile bind blkio-weight blkio-weight-device cdi-dirs
	config cpu-shares cpus cpuset-cpus cpuset-mems cwd data device dns docker-host docker-password docker-username
	drop-caps env env-file fusemount home hostname memory memory-reservation memory-swap mount netns-path network
	network-args no-mount overlay pem-path pids-limit pwd scratch security shell tmpdir workdir`

// FindContainer returns the first exec or run of a container runtime among some words.
func FindContainer(words []string) (Container, bool) {
	for i, word := range words {
		if !isIn("apptainer singularity", path.Base(word)) {
			continue
		}
		c := Container{Runtime: word, Options: map[string][]string{}}
		rest := c.takeOptions(words[i+1:], map[rune]string{'c': "config"})
		if len(rest) == 0 || !isIn("exec run", rest[0]) {
			continue
		}
		c.Verb = rest[0]
		rest = c.takeOptions(rest[1:], map[rune]string{
			'B': "bind", 'C': "containall", 'H': "home", 'S': "scratch", 'W': "workdir", 'c': "contain",
			'e': "cleanenv", 'f': "fakeroot", 'i': "ipc", 'n': "net", 'o': "overlay", 'p': "pid", 'u': "userns",
		})
		if len(rest) > 0 {
			c.Start, c.Image, c.Command = slices.Clip(words[i:len(words)-len(rest)+1]), rest[0], rest[1:]
			return c, true
		}
	}
	return Container{}, false
}

// takeOptions notes the options at the start of words, and returns the rest. letters has the short options' long names.
func (c *Container) takeOptions(words []string, letters map[rune]string) []string {
	for len(words) > 0 && strings.HasPrefix(words[0], "-") {
		word := words[0]
		words = words[1:]
		if word == "--" {
			break
		}
		for _, option := range spelledOut(word, letters) {
			name, value, hasValue := strings.Cut(option, "=")
			switch {
			case hasValue:
			case isIn(valuedContainerOptions, name) && len(words) > 0:
				value, words = words[0], words[1:]
			default:
				value = "true"
			}
			c.Options[name] = append(c.Options[name], value)
		}
	}
	return words
}

// spelledOut returns the options in a word such as --pid or -eB/data, each as NAME or NAME=VALUE.
func spelledOut(word string, letters map[rune]string) (options []string) {
	if long, isLong := strings.CutPrefix(word, "--"); isLong {
		return []string{long}
	}
	for i, letter := range word {
		name := letters[letter]
		if name == "" {
			continue
		}
		if rest := word[i+1:]; strings.HasPrefix(rest, "=") || rest != "" && isIn(valuedContainerOptions, name) {
			return append(options, name+"="+strings.TrimPrefix(rest, "="))
		}
		options = append(options, name)
	}
	return options
}

// IsImageFile reports whether the image is a file or a directory, and not an instance or an address in a registry.
func (c Container) IsImageFile() bool {
	scheme, _, hasScheme := strings.Cut(c.Image, ":")
	return !hasScheme || strings.ContainsAny(scheme, "/.")
}
