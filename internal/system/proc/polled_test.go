package proc

import (
	"os"
	"runtime"
	"slices"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

func TestDescriptorsThatAThreadPolls(t *testing.T) {
	for name, c := range map[string]struct {
		wait    func(fd int)
		isTimed bool
	}{
		"poll": {wait: func(fd int) {
			_, _ = unix.Ppoll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, nil, nil)
		}},
		"select with a timeout": {isTimed: true, wait: func(fd int) {
			var readable unix.FdSet
			readable.Set(fd)
			_, _ = unix.Pselect(fd+1, &readable, nil, nil, &unix.Timespec{Sec: 600}, nil)
		}},
	} {
		reader, writer, err := os.Pipe()
		if err != nil {
			t.Fatal(err)
		}
		fd, tids := int(reader.Fd()), make(chan int)
		go func() {
			runtime.LockOSThread()
			defer runtime.UnlockOSThread()
			defer reader.Close()
			tids <- unix.Gettid()
			c.wait(fd)
		}()
		var call SystemCall
		var polled []int
		for tid, began := <-tids, time.Now(); polled == nil &&
			time.Since(began) < time.Minute; time.Sleep(time.Millisecond) {
			call, _ = BlockedIn(os.Getpid(), tid)
			polled = Polled(os.Getpid(), tid, call)
		}
		writer.Close()
		if !slices.Equal(polled, []int{fd}) || call.IsTimed() != c.isTimed {
			t.Errorf("%s: got %v, and %v for a timeout", name, polled, call.IsTimed())
		}
	}
}
