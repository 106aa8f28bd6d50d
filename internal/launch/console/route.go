package console

import (
	"cmp"
	"syscall"

	"github.com/rankrun/rankrun/internal/base/exit"
	"github.com/rankrun/rankrun/internal/model/jobinfo"
)

// This file decides where each stream of each rank goes, and opens and closes the files among those destinations.

// A stream is one rank's stdout or stderr.
type stream struct {
	proc   jobinfo.Proc
	stream jobinfo.Stream
}

// A route leads one stream to one destination.
type route struct {
	*source
	sink *sink
}

// write passes data to each destination of its stream. Empty data ends the stream.
func (c *Console) write(origin Origin, data []byte) {
	key := stream{origin.Proc, origin.Stream}
	routes, known := c.streams[key]
	if !known {
		routes = c.openRoutes(origin)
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
			c.releaseFile(r.sink)
		}
	}
	if len(data) == 0 {
		delete(c.streams, key)
	}
}

// openRoutes returns a stream's routes, and opens their files. If one cannot be opened, it reports that as a failure
// and routes the stream to the console, so that its output is not lost.
func (c *Console) openRoutes(origin Origin) (routes []route) {
	from := func() *source {
		return &source{tag: c.config.Format.tagger(origin), mayPrompt: origin.Proc.Rank == 0}
	}
	paths, toConsole := c.config.Format.paths(origin, c.clock.start)
	if toConsole {
		routes = append(routes, route{from(), c.standard[origin.Stream]})
	}
	for _, path := range paths {
		file, err := c.acquireFile(path)
		if err != nil {
			c.fail(exit.From(err, exit.Failure))
			return []route{{from(), c.standard[origin.Stream]}}
		}
		routes = append(routes, route{from(), file})
	}
	return routes
}

// acquireFile returns the sink of a file, which it opens if need be. It truncates the file only the first time.
func (c *Console) acquireFile(path string) (*sink, error) {
	file, seen := c.files[path]
	if file == nil {
		resume := c.clock.pause()
		fd, err := openFile(path, !seen)
		resume()
		if err != nil {
			return nil, err
		}
		file = newSink(path, fd, 4<<10, &c.clock)
		c.files[path] = file
	}
	file.refs++
	return file, nil
}

// releaseFile closes a file once its last stream has ended.
func (c *Console) releaseFile(file *sink) {
	file.refs--
	if file.refs > 0 {
		return
	}
	_ = file.out.Flush() // An error is kept in the sink.
	resume := c.clock.pause()
	file.err = cmp.Or(file.err, syscall.Close(file.fd)) // NFS may report a full disk only here.
	resume()
	c.drain(file)
	c.files[file.name] = nil
}

// Check creates the output files of one rank, so that a job whose output has nowhere to go never starts. It runs on the
// caller's goroutine, and has no timeout.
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
