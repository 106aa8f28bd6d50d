package fleet

import (
	"os"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/rankrun/rankrun/internal/launch/fleet/fleetstate"
	"github.com/rankrun/rankrun/internal/launch/fleet/step"
	"github.com/rankrun/rankrun/internal/launch/thishost"
	"github.com/rankrun/rankrun/internal/link/dial"
	"github.com/rankrun/rankrun/internal/link/msg"
	"github.com/rankrun/rankrun/internal/system/hung"
)

// This file carries out the fleet's effects. Whatever can block on a file system, a reader or another process runs on
// a goroutine of its own, and the state machine decides how long to wait for its event.

// execute carries out an effect or starts that. It returns the resulting event, if there is one already.
func (d *Driver) execute(effect step.Effect) step.Event {
	switch e := effect.(type) {
	case step.SetTimer:
		time.AfterFunc(e.After, func() { d.Post(e.Event) })
	case step.Send:
		d.hub.Send(e.Message, e.Hosts...)
	case step.Broadcast:
		d.hub.Broadcast(e.Message)
	case step.Print:
		d.console.Print(e.Text)
	case fleetstate.ShowStatus:
		showStatus(d.console, e.Line)
	case fleetstate.OrderStarter:
		d.starter.Handle(e.Order)
	case fleetstate.Answered:
		d.askers.deliver(e)
	case fleetstate.StartLocalAgent:
		return d.startLocalAgent(e)
	case fleetstate.Suspend:
		return d.suspend()
	case fleetstate.FindLaunchMethod:
		d.Go(d.findLaunchMethod)
	case fleetstate.KillLocalAgent:
		go d.killLocalAgent(e.Host)
	case fleetstate.FlushOutput:
		flushed := d.console.Flush()
		d.Go(func() step.Event { return d.awaitFlush(flushed, e.ID) })
	case fleetstate.FindBlockedPaths:
		d.Go(func() step.Event { return fleetstate.BlockedPathsFound{Paths: hung.Paths()} })
	case fleetstate.BypassConsole:
		d.Go(func() step.Event { return d.bypassConsole(e) })
	case fleetstate.Release:
		close(d.released)
		d.Go(func() step.Event { return d.release(e.Timeout) })
	default:
		d.executor.Execute(effect)
	}
	return nil
}

// startLocalAgent runs on the loop. It reads only the kernel's files and rankrun's own executable, and signals are not
// caught yet, so that any of them ends the process.
func (d *Driver) startLocalAgent(e fleetstate.StartLocalAgent) step.Event {
	result := fleetstate.LocalAgentStarted{Host: e.Host}
	if e.Host != 0 {
		d.config.EarlyAgent.Discard()
	}
	result.Err = d.starter.StartAgent(e.Host)
	if result.Err != nil {
		return result
	}
	result.Hello, result.Err = thishost.Describe(e.AmongHosts)
	// Where a scheduler kills by session, the launcher leaves the agent's, so that it can clean up afterwards.
	// A process group's leader cannot do that, and then the next job on this host cleans up.
	if result.Err == nil && d.config.Batch != nil && d.config.Batch.BySession && !hasControllingTerminal() {
		session, _ := unix.Getsid(0) // A process may always ask for its own.
		_, err := syscall.Setsid()
		if err == nil {
			d.leftSession = session
		}
	}
	return result
}

func (d *Driver) findLaunchMethod() step.Event {
	c := d.config
	var result fleetstate.LaunchMethodFound
	method := &result.Method
	method.Timeout = c.Shell.Timeout
	method.Listen = msg.ListenConfig{Key: dial.NewKey(), Ports: c.Ports}
	method.Self, _ = os.Executable() // without a path, the hosts are sent a copy of rankrun
	if c.Starter == nil {
		method.Command, result.Err = c.Shell.Find()
		return result
	}
	method.Command = c.Starter
	method.Env = c.Allocation.StarterEnv
	method.Scheduler = c.Batch.Name
	finders := []func() (string, error){os.UserHomeDir, hung.Getwd} // of directories that all hosts may share
	if c.HomeHangs {
		slices.Reverse(finders)
	}
	for _, find := range finders {
		if dir, err := find(); err == nil && !slices.Contains(method.Directories, dir) {
			method.Directories = append(method.Directories, dir)
		}
	}
	return result
}

// suspend stops this process. It holds up the loop for at most a second before that, on purpose, since nothing more
// is to be sent. The SIGCONT that resumes the process is an ordinary event.
func (d *Driver) suspend() step.Event {
	hung.Finishes(time.Second, d.hub.Flush)
	if len(d.signals) > 0 { // one of them may be the SIGCONT, and then no other would come
		return fleetstate.Signal{Signal: syscall.SIGCONT}
	}
	_ = syscall.Kill(os.Getpid(), syscall.SIGSTOP) // a process may always signal itself
	return nil
}

func (d *Driver) killLocalAgent(host int) {
	d.Post(fleetstate.FromHost{Host: host, Message: &msg.GaveUp{Paths: hung.PathsBelow()}})
	d.starter.Handle(&msg.Drop{Host: host})
}

// awaitFlush makes sure that a failure of the last write reaches the state machine before the end of the flush does.
func (d *Driver) awaitFlush(flushed <-chan struct{}, id int) step.Event {
	<-flushed
	select {
	case cause := <-d.console.Failed():
		d.Post(fleetstate.OutputFailed{Cause: cause})
	default:
	}
	return fleetstate.OutputFlushed{ID: id}
}

func (d *Driver) bypassConsole(e fleetstate.BypassConsole) step.Event {
	earlier := slices.DeleteFunc(d.console.TakeUnprinted(), func(text string) bool { return text == e.Replaces })
	WriteStderr(strings.Join(earlier, "")+e.Text, e.Timeout)
	return fleetstate.ConsoleBypassed{}
}

func (d *Driver) release(timeout time.Duration) step.Event {
	var closing sync.WaitGroup
	closing.Go(d.executor.Close)
	d.starter.Release(timeout)
	closing.Wait()
	return fleetstate.Released{}
}
