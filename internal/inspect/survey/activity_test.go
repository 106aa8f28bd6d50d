package survey

import (
	"testing"

	"golang.org/x/sys/unix"

	"github.com/rankrun/rankrun/internal/model/evidence"
	"github.com/rankrun/rankrun/internal/system/proc"
)

func TestActivityOfASleepingThread(t *testing.T) {
	for call, want := range map[proc.SystemCall]evidence.Activity{
		{Number: unix.SYS_FUTEX}:           evidence.OnLock,
		{Number: unix.SYS_WAIT4}:           evidence.OnChild,
		{Number: unix.SYS_READ, First: 0}:  evidence.OnStdin,
		{Number: unix.SYS_READ, First: 5}:  evidence.InIO,
		{Number: unix.SYS_WRITE, First: 2}: evidence.OnStdout,
		{Number: unix.SYS_WRITE, First: 5}: evidence.InIO,
		{Number: unix.SYS_CONNECT}:         evidence.InIO,
		{Number: unix.SYS_NANOSLEEP}:       evidence.Sleeping,
	} {
		if got := activityOfSystemCall(call); got != want {
			t.Errorf("%+v is %q, not %q", call, got, want)
		}
	}
	for name, want := range map[string]evidence.Activity{
		"futex_wait_queue": evidence.OnLock,
		"do_wait":          evidence.OnChild,
		"pipe_read":        evidence.InIO,
		"0":                evidence.Sleeping,
	} {
		if got := activityOfWaitChannel(name); got != want {
			t.Errorf("%s is %q, not %q", name, got, want)
		}
	}
}
