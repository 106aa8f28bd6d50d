package proc

import "golang.org/x/sys/unix"

// This file names the older system calls that only some architectures have.

const plainPoll, plainSelect = unix.SYS_POLL, unix.SYS_SELECT
