package job

import (
	"fmt"
	"time"

	"golang.org/x/sys/unix"

	"github.com/rankrun/rankrun/internal/base/words"
)

// showProgress keeps a line about a slow start on the terminal.
func (j *job) showProgress(began time.Time) {
	screen, err := unix.IoctlGetWinsize(2, unix.TIOCGWINSZ)
	if err != nil || len(j.worlds) > 0 || j.stopping {
		return
	}
	var slow []string
	ready := 0
	for _, h := range j.hosts {
		if h.welcomed {
			ready++
		} else if h.stage != "" {
			slow = append(slow, fmt.Sprintf("%s (%s)", h.name, h.stage))
		}
	}
	line := fmt.Sprintf("rankrun: %d of %s ready after %.0f s; waiting for %s",
		ready, words.Count(ready+j.awaited, "host"), time.Since(began).Seconds(), words.List(slow))
	if screen.Col > 0 {
		line = line[:min(len(line), int(screen.Col)-1)]
	}
	j.console.Status(line)
	j.after(time.Second/2, func() { j.showProgress(began) })
}
