// Package console writes what ranks print, in whole lines, to the job's stdout
// and stderr or to files. rankrun's own messages go through it too.
//
// One goroutine does all writing. Its queue is bounded by the agents' windows,
// which it refills as it writes.
package console

import (
	"cmp"
	"sync"
	"syscall"
	"time"

	"github.com/rankrun/rankrun/internal/base/exit"
	"github.com/rankrun/rankrun/internal/link/msg"
	"github.com/rankrun/rankrun/internal/model/jobinfo"
)

// A Config is what a Console needs from its job.
type Config struct {
	Format         Format
	Stdout, Stderr int
	// Written is called, on the console's goroutine, with each message that is done with.
	Written func(host int, m *msg.Output)
}

// A Console is safe for concurrent use.
type Console struct {
	config Config
	clock  clock
	failed chan *exit.Error
	wake   chan struct{}

	mu    sync.Mutex
	queue []func()
	said  []string // the texts of Print that may not be written yet

	// The rest belongs to the writing goroutine.
	standard [2]*sink
	files    map[string]*sink // nil for one that was opened before
	streams  map[stream][]route
	active   map[*sink]bool // those with unwritten or held bytes
	own      *source
	status   bool // a status line is showing
}

type stream struct {
	proc   jobinfo.Proc
	stream jobinfo.Stream
}

type route struct {
	*source
	sink *sink
}

// New starts a Console.
func New(config Config) *Console {
	c := &Console{
		config: config, clock: clock{start: time.Now()}, failed: make(chan *exit.Error, 1), wake: make(chan struct{}, 1),
		files: map[string]*sink{}, streams: map[stream][]route{}, active: map[*sink]bool{},
		own: &source{tag: func() string { return "" }}, // a tag makes it start on a line of its own
	}
	c.post(c.openStandard)
	go c.work()
	return c
}

func (c *Console) openStandard() {
	const buffer = 32 << 10
	defer c.clock.wait()()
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
	c.said = append(c.said, text)
	c.mu.Unlock()
	c.post(func() {
		c.clearStatus()
		stderr := c.standard[jobinfo.Stderr]
		if text := c.nextSaid(); text != "" {
			stderr.add(c.own, []byte(text), c.clock.now())
		}
		c.active[stderr] = true
		c.drain(stderr)
	})
}

func (c *Console) nextSaid() (text string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.said) > 0 {
		text, c.said = c.said[0], c.said[1:]
	}
	return text
}

// TakeUnprinted takes the texts of Print out of the queue, for a caller that has given up on the console.
func (c *Console) TakeUnprinted() []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	said := c.said
	c.said = nil
	return said
}

// After runs task on the console's goroutine, once all that is queued has been passed on.
func (c *Console) After(task func()) { c.post(task) }

// Status shows one line on stderr, which must be a terminal, until the next output or an empty Status.
func (c *Console) Status(line string) {
	c.post(func() {
		if c.clearStatus(); line != "" {
			c.status = true
			_, _ = c.standard[jobinfo.Stderr].Write([]byte(line))
		}
	})
}

func (c *Console) clearStatus() {
	if c.status {
		c.status = false
		_, _ = c.standard[jobinfo.Stderr].Write([]byte("\r\x1b[K"))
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

func (c *Console) drain(s *sink) {
	_ = s.out.Flush() // the sink keeps the error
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

// write passes data to each destination of its stream. Empty data ends the stream.
func (c *Console) write(origin Origin, data []byte) {
	key := stream{origin.Proc, origin.Stream}
	routes, known := c.streams[key]
	if !known {
		routes = c.route(origin)
		c.streams[key] = routes
	}
	for _, r := range routes {
		c.active[r.sink] = true
		if len(data) > 0 {
			r.sink.add(r.source, data, c.clock.now())
			continue
		}
		r.sink.end(r.source, c.clock.now())
		if c.files[r.sink.name] == r.sink {
			c.leave(r.sink)
		}
	}
	if len(data) == 0 {
		delete(c.streams, key)
	}
}

func (c *Console) route(origin Origin) (routes []route) {
	from := func() *source { return &source{tag: c.config.Format.tagger(origin), asks: origin.Proc.Rank == 0} }
	paths, toConsole := c.config.Format.paths(origin, c.clock.start)
	if toConsole {
		routes = append(routes, route{from(), c.standard[origin.Stream]})
	}
	for _, path := range paths {
		file, err := c.join(path)
		if err != nil {
			c.fail(exit.From(err, exit.Failure))
			return []route{{from(), c.standard[origin.Stream]}}
		}
		routes = append(routes, route{from(), file})
	}
	return routes
}

// join adds a user to a file, which it opens if need be.
func (c *Console) join(path string) (*sink, error) {
	file, seen := c.files[path]
	if file == nil {
		waited := c.clock.wait()
		fd, err := openFile(path, !seen)
		waited()
		if err != nil {
			return nil, err
		}
		file = newSink(path, fd, 4<<10, &c.clock)
		c.files[path] = file
	}
	file.users++
	return file, nil
}

func (c *Console) leave(file *sink) {
	if file.users--; file.users > 0 {
		return
	}
	_ = file.out.Flush() // the sink keeps the error
	waited := c.clock.wait()
	file.err = cmp.Or(file.err, syscall.Close(file.fd)) // NFS reports a full disk here
	waited()
	c.drain(file)
	c.files[file.name] = nil
}

// Check makes the files of the first rank, so that a job whose output has nowhere to go never starts.
// It waits for their file system.
func (c *Console) Check(origin Origin) error {
	for _, origin.Stream = range []jobinfo.Stream{jobinfo.Stdout, jobinfo.Stderr} {
		paths, _ := c.config.Format.paths(origin, c.clock.start)
		for _, path := range paths {
			fd, err := openFile(path, false)
			if err != nil {
				return err
			}
			_ = syscall.Close(fd)
		}
	}
	return nil
}
