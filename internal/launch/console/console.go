// Package console writes what ranks print, in whole lines, to the launcher's stdout and stderr or to files. rankrun's
// own messages go through it too.
//
// [Console.Output] queues a chunk and returns at once. One goroutine does all the writing. It finds the chunk's
// destinations (route.go), joins it with other ranks' output into whole lines (merge.go), writes those (sink.go), and
// calls [Config.Written]. The launcher then refills the agent's window, and those windows bound the queue.
//
// The package writes to the two descriptors that it is given, creates the files that a [Format] names, and reads the
// clock. A write can block for ever, on a reader that has stopped or a file system that hangs. [Console.Blocked] lets
// the launcher notice that, and give up on the console.
package console

import (
	"sync"
	"time"

	"github.com/rankrun/rankrun/internal/base/exit"
	"github.com/rankrun/rankrun/internal/link/msg"
	"github.com/rankrun/rankrun/internal/model/jobinfo"
)

// This file holds the Console's queue, and the goroutine that works through it.

// A Config is what a Console needs from its job.
type Config struct {
	Format         Format
	Stdout, Stderr int
	// Written is called, on the console's goroutine, with each message whose data is no longer needed.
	Written func(host int, m *msg.Output)
}

// A Console is safe for concurrent use.
type Console struct {
	config Config
	clock  clock
	failed chan *exit.Error
	wake   chan struct{}

	mu        sync.Mutex
	queue     []func()
	unprinted []string // the texts of Print that may not be written yet

	// Only the writing goroutine uses the rest.
	standard [2]*sink
	files    map[string]*sink // by path; nil for one that is closed, and must not be truncated again
	streams  map[stream][]route
	active   map[*sink]bool // those with unwritten or held bytes
	own      *source        // rankrun's own messages
	status   bool           // a status line is showing
}

// New starts a Console.
func New(config Config) *Console {
	c := &Console{
		config: config, clock: clock{start: time.Now()},
		failed: make(chan *exit.Error, 1), wake: make(chan struct{}, 1),
		files: map[string]*sink{}, streams: map[stream][]route{}, active: map[*sink]bool{},
		// Tagged output always starts a new line, so an empty tag keeps rankrun's messages off a rank's line.
		own: &source{tag: func() string { return "" }},
	}
	c.post(c.openStandard)
	go c.work()
	return c
}

func (c *Console) openStandard() {
	const buffer = 32 << 10
	resume := c.clock.pause()
	defer resume()
	c.standard[jobinfo.Stdout] = newSink("stdout", c.config.Stdout, buffer, &c.clock)
	c.standard[jobinfo.Stderr] = c.standard[jobinfo.Stdout]
	if !sameFile(c.config.Stdout, c.config.Stderr) {
		c.standard[jobinfo.Stderr] = newSink("stderr", c.config.Stderr, buffer, &c.clock)
	}
}

func (c *Console) post(task func()) {
	c.mu.Lock()
	c.queue = append(c.queue, task)
	c.mu.Unlock()
	select {
	case c.wake <- struct{}{}:
	default:
	}
}

// Failed delivers the first reason why output cannot be written.
func (c *Console) Failed() <-chan *exit.Error { return c.failed }

// Blocked returns how long the console has now waited for a reader or a file system.
func (c *Console) Blocked() time.Duration {
	if began := c.clock.writing.Load(); began != 0 {
		return time.Since(c.clock.start) - time.Duration(began)
	}
	return 0
}

// Output queues what a rank wrote.
func (c *Console) Output(origin Origin, m *msg.Output) {
	c.post(func() {
		c.clearStatus()
		c.write(origin, m.Data)
		c.config.Written(origin.Host, m)
	})
}

// Print queues whole lines for stderr.
func (c *Console) Print(text string) {
	c.mu.Lock()
	c.unprinted = append(c.unprinted, text)
	c.mu.Unlock()
	c.post(func() {
		c.clearStatus()
		stderr := c.standard[jobinfo.Stderr]
		// The text is gone if TakeUnprinted has been called meanwhile.
		text := c.takeNextText()
		if text != "" {
			stderr.add(c.own, []byte(text), c.clock.now())
		}
		c.active[stderr] = true
		c.drain(stderr)
	})
}

func (c *Console) takeNextText() (text string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.unprinted) > 0 {
		text, c.unprinted = c.unprinted[0], c.unprinted[1:]
	}
	return text
}

// TakeUnprinted takes the texts of Print out of the queue, for a caller that has given up on the console.
func (c *Console) TakeUnprinted() []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	unprinted := c.unprinted
	c.unprinted = nil
	return unprinted
}

// After runs task on the console's goroutine, once all that is queued has been passed on.
func (c *Console) After(task func()) { c.post(task) }

// Status shows one line on stderr, which must be a terminal, until the next output or an empty Status.
func (c *Console) Status(line string) {
	c.post(func() {
		c.clearStatus()
		if line != "" {
			c.status = true
			_, _ = c.standard[jobinfo.Stderr].Write([]byte(line))
		}
	})
}

func (c *Console) clearStatus() {
	if c.status {
		const eraseLine = "\r\x1b[K"
		c.status = false
		_, _ = c.standard[jobinfo.Stderr].Write([]byte(eraseLine))
	}
}

// Flush queues the writing of all that is held. The channel is closed when that is done.
func (c *Console) Flush() <-chan struct{} {
	done := make(chan struct{})
	c.post(func() {
		c.clearStatus()
		for s := range c.active {
			s.flush(c.clock.now())
			c.drain(s)
		}
		close(done)
	})
	return done
}

func (c *Console) work() {
	timer := time.NewTimer(time.Hour)
	for {
		select {
		case <-c.wake:
		case <-timer.C:
		}
		c.mu.Lock()
		tasks := c.queue
		c.queue = nil
		c.mu.Unlock()
		for _, task := range tasks {
			task()
		}
		timer.Reset(c.tick())
	}
}

// tick writes what is due, and returns the time until more may be.
func (c *Console) tick() time.Duration {
	pause := time.Hour
	for s := range c.active {
		next, waiting := s.tick(c.clock.now())
		c.drain(s)
		if waiting {
			pause = min(pause, next-c.clock.now())
		} else {
			delete(c.active, s)
		}
	}
	return pause
}

// drain writes out a sink's buffer, and reports its failure if it has one.
func (c *Console) drain(s *sink) {
	_ = s.out.Flush() // An error is kept in the sink.
	if failure := s.failure(); failure != nil {
		c.fail(failure)
	}
}

func (c *Console) fail(failure *exit.Error) {
	select {
	case c.failed <- failure:
	default:
	}
}
