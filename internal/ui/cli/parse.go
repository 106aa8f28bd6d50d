package cli

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/rankrun/rankrun/internal/base/idset"
	"github.com/rankrun/rankrun/internal/base/words"
	"github.com/rankrun/rankrun/internal/cluster/remote"
	"github.com/rankrun/rankrun/internal/launch/job"
	"github.com/rankrun/rankrun/internal/logic/place"
	"github.com/rankrun/rankrun/internal/logic/watchdog"
)

// parse reads parameter files, then variables, then the arguments, so that each wins over the one before.
func parse(args []string, sys system) (*command, error) {
	c, err := parseLine(args, sys)
	if err != nil || c.appFile == "" {
		return c, err
	}
	return c, c.readAppFile(options())
}

// parseLine is parse without the app file. It reads no file that it would wait for without limit.
func parseLine(args []string, sys system) (*command, error) {
	c := &command{system: sys, segments: []*segment{{}}, spec: job.Spec{
		Shell: remote.Shell{Commands: [][]string{{"ssh"}}, Timeout: 30 * time.Second},
		Input: idset.Of(0), Grace: 2 * time.Second, LinkTimeout: time.Minute, Fanout: 16,
		Watch: watchdog.Policy{StallAfter: 5 * time.Minute, KillOn: watchdog.Never},
	}}
	c.disabled, c.starterArgs = map[string]bool{}, map[string][]string{}
	table := options()
	if err := c.inheritSettings(); err != nil {
		return nil, err
	}
	if err := c.readVariables(table); err != nil {
		return nil, err
	}
	c.inherited, c.spec.Request.Mapping, c.typed = c.spec.Request.Mapping, place.Mapping{}, true
	if err := c.readArgs(table, args); err != nil {
		return nil, err
	}
	return c, nil
}

func (c *command) readVariables(table []option) error {
	for _, o := range table {
		for _, name := range o.variables {
			if value := c.get(name); value != "" {
				switch err := o.apply(c, []string{value}); {
				case errors.Is(err, errOtherLauncher): // a scheduler may set it for Hydra
					c.note(fmt.Sprintf("the variable %s has no effect: %v", name, err))
				case err != nil:
					return fmt.Errorf("the variable %s: %w", name, err)
				}
			}
		}
	}
	return nil
}

func (c *command) readArgs(table []option, args []string) error {
	for len(args) > 0 {
		var err error
		switch word := args[0]; {
		case word == ":" && len(c.current().argv) == 0:
			return errors.New("no program stands before a ':'; write it as: rankrun -n 2 ./a : -n 4 ./b")
		case word == ":":
			c.segments, args = append(c.segments, &segment{touched: true}), args[1:]
		case word == "--":
			args = c.readProgram(args[1:])
		case isDashed(word):
			args, err = c.readOption(table, args)
		default:
			args = c.readProgram(args)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// isDashed also knows the dashes that word processors and web pages put in place of "-".
func isDashed(word string) bool { return word != "-" && strings.IndexAny(word, "-–—−") == 0 }

// readProgram takes all up to a lone colon, and returns the rest.
func (c *command) readProgram(args []string) []string {
	end := slices.Index(args, ":")
	if end < 0 {
		end = len(args)
	}
	c.current().argv = args[:end]
	return args[end:]
}

func (c *command) readOption(table []option, args []string) (rest []string, err error) {
	spelled, attached, hasValue := strings.Cut(args[0], "=")
	name := strings.TrimPrefix(strings.TrimPrefix(spelled, "-"), "-")
	i := slices.IndexFunc(table, func(o option) bool { return o.isNamed(name) })
	if i < 0 {
		return nil, unknownOption(table, spelled)
	}
	o, rest := table[i], args[1:]
	count := len(strings.Fields(o.values))
	if hasValue {
		if count == 0 {
			return nil, fmt.Errorf("%s takes no value; write it alone", spelled)
		}
		rest = append([]string{attached}, rest...)
	}
	if o.pair && len(rest) > 0 {
		if key, value, joined := strings.Cut(rest[0], "="); joined {
			rest = append([]string{key, value}, rest[1:]...)
		}
	}
	if len(rest) < count {
		return nil, fmt.Errorf("%s needs a value; write it as: %s %s", spelled, spelled, o.values)
	}
	if err := o.apply(c, rest[:count]); err != nil {
		return nil, fmt.Errorf("%s: %w", spelled, err)
	}
	return rest[count:], nil
}

func unknownOption(table []option, spelled string) error {
	var names []string
	spellings := map[string]string{}
	for _, o := range table {
		for _, spelling := range o.spellings() {
			name := strings.TrimLeft(spelling, "-")
			names, spellings[name] = append(names, name), spelling
		}
	}
	nearest := spellings[words.Nearest(strings.TrimLeft(spelled, "-–—−"), names)]
	if spelled[0] != '-' {
		return fmt.Errorf("%.80s starts with a typographic dash; type it again with a plain one, as in %s", spelled, nearest)
	}
	return fmt.Errorf("unknown option %.80s; the nearest known one is %s\nrankrun --help lists them all; a program's own options go after its name", spelled, nearest)
}

// parseDuration reads a number of seconds, or a time with units.
func parseDuration(text string) (time.Duration, error) {
	d, err := time.ParseDuration(text)
	if err != nil {
		d, err = time.ParseDuration(text + "s")
	}
	if err != nil || d < 0 || d > math.MaxInt64/2 || strings.HasSuffix(text, "n") || strings.HasSuffix(text, "u") {
		return 0, fmt.Errorf("%.40q is not a length of time; write seconds, or a time such as 90s, 10m or 2h", text)
	}
	return d, nil
}

// parseSwitch reads a value as Open MPI does.
func parseSwitch(text string) (bool, error) {
	if n, err := strconv.Atoi(text); err == nil {
		return n != 0, nil
	}
	switch strings.ToLower(text) {
	case "true", "t", "yes", "y", "enabled", "on":
		return true, nil
	case "false", "f", "no", "n", "disabled", "off":
		return false, nil
	}
	return false, fmt.Errorf("%.40q is neither true nor false; write 1 or 0", text)
}
