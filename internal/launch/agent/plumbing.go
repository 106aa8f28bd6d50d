package agent

import (
	"os"

	"github.com/rankrun/rankrun/internal/model/jobinfo"
	"github.com/rankrun/rankrun/internal/system/proc"
)

// plumbing is the descriptors of one rank.
type plumbing struct {
	files                      [pmiFD + 1]uintptr // the rank's
	stdin, stdout, stderr, pmi *os.File           // the agent's ends
	opened                     []proc.Channel
}

func (l *launcher) plumb(seat jobinfo.Assignment) (*plumbing, error) {
	p := &plumbing{}
	copy(p.files[:], l.inherited)
	var err error
	connect := func(fd int, open func() (proc.Channel, error)) *os.File {
		if err != nil {
			return nil
		}
		var c proc.Channel
		if c, err = open(); err == nil {
			p.files[fd], p.opened = c.Theirs, append(p.opened, c)
		}
		return c.Ours
	}
	switch {
	case !l.Input.Has(seat.Rank):
		p.files[0] = l.null.Fd()
	case l.InputInherited:
		p.files[0] = 0
	default:
		p.stdin = connect(0, proc.PipeTo)
	}
	if l.Terminal != nil {
		p.stdout = connect(1, func() (proc.Channel, error) { return terminalOrPipe(*l.Terminal) })
	} else {
		p.stdout = connect(1, proc.PipeFrom)
	}
	if p.files[2] = p.files[1]; !l.MergeStderr {
		p.stderr = connect(2, proc.PipeFrom)
	}
	p.pmi = connect(pmiFD, proc.SocketPair)
	return p, err
}

func (p *plumbing) closeTheirs() {
	for _, c := range p.opened {
		c.CloseTheirs()
	}
}

func (p *plumbing) closeOurs() {
	for _, c := range p.opened {
		_ = c.Ours.Close()
	}
}
