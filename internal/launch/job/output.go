package job

import (
	"math"
	"strings"

	"github.com/rankrun/rankrun/internal/launch/console"
	"github.com/rankrun/rankrun/internal/link/msg"
	"github.com/rankrun/rankrun/internal/model/jobinfo"
)

// output is the state of what ranks print.
type output struct {
	window     int   // of each agent
	unreturned []int // by host: window that the console has freed; it belongs to the console's goroutine
	dropping   bool
	said       map[string]bool
}

// windowFor shares the memory for unwritten output among hosts.
func windowFor(hosts int) int { return min(max((16<<20)/hosts, 64<<10), 2<<20) }

func (j *job) origin(h *host, rank jobinfo.Proc, stream jobinfo.Stream) console.Origin {
	origin := console.Origin{Proc: rank, Stream: stream, Host: h.number, Hostname: h.name}
	if w := j.world(rank.World); w != nil { // what a rank has left running may print after its world is forgotten
		origin.WorldSize = w.Size
	}
	return origin
}

func (j *job) print(h *host, m *msg.Output) {
	if j.signs.Printed = true; !j.dropping {
		j.console.Output(j.origin(h, m.Proc, m.Stream), m)
	}
}

// written takes output that is done with. It runs on the console's goroutine.
func (j *job) written(number int, m *msg.Output) {
	if len(m.Data) == 0 { // the end of a stream takes no window
		return
	}
	if m.Recycle != nil {
		defer m.Recycle()
	}
	j.refill(number, len(m.Data))
}

// refill returns the window that size bytes have taken, a quarter at a time. It runs on the console's goroutine.
func (j *job) refill(number, size int) {
	j.unreturned[number] += msg.Cost(size)
	if j.unreturned[number] >= j.window/4 {
		j.hub.Send(&msg.Credit{Cost: j.unreturned[number]}, number)
		j.unreturned[number] = 0
	}
}

// dropOutput frees the agents from a console that is blocked.
func (j *job) dropOutput() {
	if !j.dropping {
		j.dropping = true
		j.hub.Broadcast(&msg.Credit{Cost: math.MaxInt / 4})
	}
}

// isNew reports whether text has not been printed before.
func (o *output) isNew(text string) bool {
	const remembered = 1000
	if o.said == nil || len(o.said) >= remembered {
		o.said = map[string]bool{}
	}
	seen := o.said[text]
	o.said[text] = true
	return !seen
}

// log prints a library's help text once, however many ranks send it.
func (j *job) log(h *host, text string) {
	if j.dropping {
		return
	}
	if j.isNew(text) {
		j.console.Print(strings.TrimSuffix(text, "\n") + "\n")
	}
	size := len(text)
	j.console.After(func() { j.refill(h.number, size) })
}

func (j *job) once(text string) {
	if j.isNew(text) {
		j.say("%s", text)
	}
}
