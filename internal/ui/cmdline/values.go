package cmdline

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
)

// This file parses the kinds of value that several options take.

func parsePath(text string) (string, error) {
	if text == "" {
		return "", errors.New("the path is empty; check the variable that should hold it")
	}
	return text, nil
}

// parseDuration reads a number of seconds, or a time with units.
func parseDuration(text string) (time.Duration, error) {
	d, err := time.ParseDuration(text)
	if err != nil {
		d, err = time.ParseDuration(text + "s")
	}
	// The added "s" must not turn a stray "n" or "u" into a unit. The upper bound leaves room to add times.
	strayLetter := strings.HasSuffix(text, "n") || strings.HasSuffix(text, "u")
	if err != nil || d < 0 || d > math.MaxInt64/2 || strayLetter {
		return 0, fmt.Errorf("%.40q is not a length of time; write seconds, or a time such as 90s, 10m or 2h", text)
	}
	return d, nil
}

// parseBool accepts the same words for true and false as Open MPI does.
func parseBool(text string) (bool, error) {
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

// checkName refuses what cannot be the name of a variable, a parameter or an interface. Most often it is the next
// option, because the value was forgotten.
func checkName(name string) error {
	if name == "" || name[0] == '-' || strings.ContainsAny(name, "= \t\n") {
		return fmt.Errorf("%.40q is not a name", name)
	}
	return nil
}
