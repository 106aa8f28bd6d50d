package main

import (
	"encoding/gob"
	"errors"
	"io"
	"net"
	"syscall"
)

// This file holds the protocol between the commands and the daemons.

const (
	opScript = iota
	opTask
	opSignal
	opDelete
)

// A request opens every connection to a daemon.
type request struct {
	Op             int
	Job, Starter   string
	Line           int
	Args, Env      []string
	Stdin, Capture bool
	Signal         syscall.Signal
}

// A frame follows a request, in either direction. The daemon's first frame accepts or refuses the request.
type frame struct {
	Refusal string
	Data    []byte
	Signal  syscall.Signal
	End     bool // of stdin, or of the task
	Status  int  // 256+N for signal N
}

type link struct {
	net.Conn
	*gob.Encoder
	*gob.Decoder
}

func newLink(c net.Conn) link { return link{c, gob.NewEncoder(c), gob.NewDecoder(c)} }

func socket(host string) string { return root + "/" + host + ".sock" }

func (k link) Write(data []byte) (int, error) { return len(data), k.Encode(frame{Data: data}) }

func (k link) next() (f frame, err error) {
	err = k.Decode(&f)
	if f.Refusal != "" {
		err = errors.New(f.Refusal)
	}
	return f, err
}

// wait copies a task's output to w, and returns its status.
func (k link) wait(w io.Writer) (int, error) {
	for {
		f, err := k.next()
		if err != nil || f.End {
			return f.Status, err
		}
		_, _ = w.Write(f.Data)
	}
}

// connect sends a request to a host's daemon, and returns the link once the daemon has accepted it.
func connect(host string, r request) (link, error) {
	c, err := net.Dial("unix", socket(host))
	if err != nil {
		return link{}, err
	}
	k := newLink(c)
	if err = k.Encode(r); err == nil {
		_, err = k.next()
	}
	if err != nil {
		_ = c.Close()
	}
	return k, err
}

// ask sends a request that needs nothing more than to be accepted.
func ask(host string, r request) error {
	k, err := connect(host, r)
	if err != nil {
		return err
	}
	return k.Close()
}
