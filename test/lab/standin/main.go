// Standin imitates Torque, OpenPBS, LSF and Flux inside test/lab/cluster. It keeps their
// quirks on purpose, and acts by the name it is called under.
//
// As standind it is the daemon of one host. As qsub, bsub or flux batch it writes a job into a
// directory that all hosts share, and asks the first host's daemon to run the script.
// As pbsdsh, pbs_tmrsh, blaunch or flux exec it asks another host's daemon to start a task.
// The daemons listen on Unix sockets in the same directory, and use no network.
package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// This file picks the command by name, and parses options.

const (
	torque  = "torque"
	openPBS = "openpbs"
	lsf     = "lsf"
	flux    = "flux"

	root    = "/srv/standin"
	home    = "/srv/home"
	taskLog = "/srv/log/tasks"
)

// A lab is what test/lab/cluster says of itself in the file config.
type lab struct {
	kind         string
	hosts, slots int
}

// An exit sets the status, which is 1 for other errors. With a nil error it prints nothing.
type exit struct {
	error
	status int
}

func main() {
	name := filepath.Base(os.Args[0])
	if err := dispatch(name, os.Args[1:]); err != nil {
		e := exit{err, 1}
		errors.As(err, &e)
		if e.error != nil {
			fmt.Fprintf(os.Stderr, "%s: %v\n", name, e.error)
		}
		os.Exit(e.status)
	}
}

func dispatch(name string, args []string) error {
	command := map[string]func(lab, []string) error{
		"standind": serve, "become": become,
		"qsub": qsub, "qstat": qstat, "qselect": qselect, "qdel": cancel, "qsig": qsig,
		"pbsdsh": pbsdsh, "pbs_tmrsh": tmrsh,
		"bsub": bsub, "bjobs": stat, "bkill": cancel, "blaunch": blaunch,
		"flux": fluxCommand,
	}[name]
	config, err := os.ReadFile(root + "/config")
	if command == nil || err != nil {
		return errors.New("call this program through its links in a lab")
	}
	var l lab
	if _, err := fmt.Sscan(string(config), &l.kind, &l.hosts, &l.slots); err != nil {
		return err
	}
	return command(l, args)
}

// options holds every value given for each option letter.
type options map[byte][]string

func (o options) has(letter byte) bool { return len(o[letter]) > 0 }

func (o options) last(letter byte) string {
	if !o.has(letter) {
		return ""
	}
	return o[letter][len(o[letter])-1]
}

// getopt parses as C's does. With permute it also takes options that follow an operand.
func getopt(args []string, spec string, permute bool) (o options, operands []string, err error) {
	o = options{}
	for i := 0; i < len(args); i++ {
		word, isOption := strings.CutPrefix(args[i], "-")
		switch {
		case args[i] == "--":
			return o, append(operands, args[i+1:]...), nil
		case !isOption && !permute:
			return o, args[i:], nil
		case !isOption:
			operands = append(operands, word)
			continue
		}
		for word != "" {
			letter, value := word[0], ""
			word = word[1:]
			if letter == ':' || !strings.Contains(spec, string(letter)) {
				return nil, nil, fmt.Errorf("invalid option -- '%c'", letter)
			}
			if strings.Contains(spec, string(letter)+":") {
				value = word
				word = ""
				if value == "" {
					i++
					if i == len(args) {
						return nil, nil, fmt.Errorf("option requires an argument -- '%c'", letter)
					}
					value = args[i]
				}
			}
			o[letter] = append(o[letter], value)
		}
	}
	return o, operands, nil
}

// variables expands lists such as A=B,C, where C takes the caller's value.
func variables(lists []string) (env []string) {
	for item := range strings.SplitSeq(strings.Join(lists, ","), ",") {
		if strings.Contains(item, "=") {
			env = append(env, item)
		} else if value, ok := os.LookupEnv(item); ok {
			env = append(env, item+"="+value)
		}
	}
	return env
}
