package rankio

import (
	"os"

	"github.com/rankrun/rankrun/internal/link/msg"
	"github.com/rankrun/rankrun/internal/system/proc"
)

// This file makes the descriptors with which a rank starts.

// PMIFD is where a rank finds its PMI socket. It avoids those that shell wrappers like to take: 3 to 7, and 9.
const PMIFD = 8

// Descriptors are those of one rank, and the agent's ends of them.
type Descriptors struct {
	Files [PMIFD + 1]uintptr // the rank's, by number

	// The agent's ends. Stdin is nil unless the agent feeds the rank, and Stderr is nil if it is merged into Stdout.
	Stdin, Stdout, Stderr, PMI *os.File

	opened []proc.Channel
	err    error // the first failure, after which nothing more is opened
}

// Open makes the descriptors of one rank of a launch. inherited are those below PMIFD that the agent was given, and
// null is the null device. After a success the caller must call CloseTheirs, and CloseOurs unless the rank starts.
func Open(launch *msg.Launch, rank int, inherited []uintptr, null *os.File) (*Descriptors, error) {
	d := &Descriptors{}
	copy(d.Files[:], inherited)
	switch {
	case !launch.Input.Has(rank):
		d.Files[0] = null.Fd()
	case launch.InputInherited:
		d.Files[0] = 0
	default:
		d.Stdin = d.connect(0, proc.PipeTo)
	}
	if launch.Terminal != nil {
		d.Stdout = d.connect(1, func() (proc.Channel, error) { return terminalOrPipe(*launch.Terminal) })
	} else {
		d.Stdout = d.connect(1, proc.PipeFrom)
	}
	if launch.MergeStderr {
		d.Files[2] = d.Files[1]
	} else {
		d.Stderr = d.connect(2, proc.PipeFrom)
	}
	d.PMI = d.connect(PMIFD, proc.SocketPair)
	if d.err != nil {
		d.CloseTheirs()
		d.CloseOurs()
		return nil, d.err
	}
	return d, nil
}

// connect opens a channel as the rank's descriptor fd, and returns the agent's end.
func (d *Descriptors) connect(fd int, open func() (proc.Channel, error)) *os.File {
	if d.err != nil {
		return nil
	}
	channel, err := open()
	if err != nil {
		d.err = err
		return nil
	}
	d.Files[fd] = channel.Theirs
	d.opened = append(d.opened, channel)
	return channel.Ours
}

// CloseTheirs closes the agent's copies of the rank's ends.
func (d *Descriptors) CloseTheirs() {
	for _, channel := range d.opened {
		channel.CloseTheirs()
	}
}

// CloseOurs closes the agent's ends.
func (d *Descriptors) CloseOurs() {
	for _, channel := range d.opened {
		_ = channel.Ours.Close()
	}
}
