package cli

import (
	"cmp"
	"os"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/rankrun/rankrun/internal/base/exit"
	"github.com/rankrun/rankrun/internal/model/profile"
	"github.com/rankrun/rankrun/internal/report"
	"github.com/rankrun/rankrun/internal/ui/cmdline"
)

// This file holds the subcommand top, which shows one profile after another in the terminal.

type topCommand struct{}

func (topCommand) describe() description {
	return description{
		name:     "top",
		synopsis: "top [JOB] [--for TIME]",
		about: "Shows where a running job's time goes, and refreshes that until you press Ctrl-C. " +
			aboutJob,
		options: []mainOption{
			{"--for TIME", "Show each screen for this long. The default is 2s."},
		},
		examples: []string{"top", "top 4711 --for 10s"},
	}
}

// run changes no setting of the terminal, so that Ctrl-C and Ctrl-Z need no handling, and the last screen stays.
func (topCommand) run(in *invocation) (int, error) {
	const usualSpan, minPause = 2 * time.Second, time.Second
	name, err := takeJobName(in.options, "top")
	if err != nil {
		return 0, err
	}
	if o := in.options; o.Plan.Format == cmdline.JSON || o.Watch.ReportsTyped || o.Watch.From != "" {
		return 0, exit.Errorf(exit.Usage, "top only shows a job; for --json, --report and --from, use rankrun profile")
	}
	target, err := newFinder(in, "top").One(name)
	if err != nil {
		return 0, err
	}
	var errPrint error
	span := spanToWatch(in.options, usualSpan)
	err = target.Watch(span, func(p *profile.Profile) bool {
		screen, isTerminal := screenOf(in)
		if !isTerminal || target.End != nil {
			errPrint = in.print(report.ProfileText(p))
			return false
		}
		errPrint = in.print(redraw(p, int(cmp.Or(screen.Col, 80)), int(cmp.Or(screen.Row, 24))))
		if span == 0 {
			time.Sleep(minPause)
		}
		return errPrint == nil
	})
	return 0, cmp.Or(err, errPrint)
}

func screenOf(in *invocation) (size *unix.Winsize, isTerminal bool) {
	file, isFile := in.stdout.(*os.File)
	if !isFile || os.Getenv("TERM") == "dumb" {
		return nil, false
	}
	size, err := unix.IoctlGetWinsize(int(file.Fd()), unix.TIOCGWINSZ)
	return size, err == nil
}

// redraw writes over the old screen, since clearing that first would flicker. It leaves the last row and column free.
func redraw(p *profile.Profile, columns, rows int) string {
	const home, clearLine, clearBelow = "\x1b[H", "\x1b[K", "\x1b[J"
	text := report.ProfileScreen(p, max(columns-1, 1), max(rows-1, 1))
	return home + strings.ReplaceAll(text, "\n", clearLine+"\n") + clearBelow
}
