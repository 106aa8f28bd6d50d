package contact

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"time"

	"github.com/rankrun/rankrun/internal/cluster/remote"
)

// This file asks a job on another host by running rankrun there, as a relay that asks on the job's socket.

// RelayRole is the first argument of a relay. A job's id and a Question follow.
const RelayRole = "--internal-ask"

// A relay's output starts with one of these, after anything that the user's shell prints.
const (
	answerMarker = "\nrankrun answer\n"
	endedMarker  = "\nrankrun ended\n"
	silentMarker = "\nrankrun silent\n"
)

// Relay returns what to print in the RelayRole.
func Relay(job string, question Question) string {
	candidates, _ := Candidates() // a job on this host is found even if the records cannot be read
	for _, c := range candidates {
		if c.Job != job || !c.IsHere() {
			continue
		}
		answer, err := c.askHere(question)
		if err == nil {
			return answerMarker + answer
		}
		if errors.Is(err, ErrSilent) {
			return silentMarker
		}
	}
	return endedMarker
}

func (c Candidate) askThroughRelay(question Question, shell remote.Shell) (string, error) {
	argv, err := remote.ShellCommand(shell, c.Scheduler, c.Batch, c.Host)
	if err != nil {
		return "", err
	}
	self, _ := os.Executable() // without it, only the job's own rankrun is tried
	_, span := question.split()
	ctx, cancel := context.WithTimeout(context.Background(), shell.Timeout+span+answerTimeout)
	defer cancel()
	var stderr strings.Builder
	cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
	cmd.Stdin = strings.NewReader(remote.RunEither(c.Self, self, RelayRole, c.Job, string(question)))
	cmd.Stderr = &stderr
	cmd.WaitDelay = time.Second
	output, err := cmd.Output()

	_, answer, hasAnswer := strings.Cut(string(output), answerMarker)
	switch {
	case hasAnswer:
		return strings.SplitAfter(answer, "\n")[0], nil // the user's shell may print more after it
	case bytes.Contains(output, []byte(endedMarker)):
		return "", ErrEnded
	case bytes.Contains(output, []byte(silentMarker)):
		return "", ErrSilent
	}
	return "", fmt.Errorf("through %s: %.300s", argv[0], cmp.Or(strings.TrimSpace(stderr.String()), fmt.Sprint(err)))
}
