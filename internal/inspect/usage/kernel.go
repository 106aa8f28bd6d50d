package usage

import (
	"math/rand/v2"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/rankrun/rankrun/internal/inspect/survey"
	"github.com/rankrun/rankrun/internal/model/profile"
	"github.com/rankrun/rankrun/internal/system/proc"
)

// This file reads what the kernel has counted for each rank: its CPU time, the time for which it was denied a CPU, its
// memory, and its waits for I/O and for pages.

// A kernelReader reads one rank after another. It pauses so as to use no more than a small share of a CPU.
type kernelReader struct {
	nextRank, nextProbed int
	lastRound, readAfter time.Time
	warnAfter            time.Time
	rivals               rivalFinder
}

const (
	minReadInterval = 500 * time.Millisecond
	readPauses      = 1000 // the pause after a reading, in units of the time that it has taken
	notableShare    = 0.05
	deniedShare     = 0.12 // from this on, a rank counts as denied its CPU
)

// counters are a rank's latest reading, and what has been seen of it since.
type counters struct {
	at          time.Time
	process     proc.Task
	threads     map[int]proc.Schedule
	transferred int64 // 0 unless it has been read
	resident    int64
	peak        int64

	thread  int // the one that does the rank's work
	lastCPU int // on which the most denied thread has run
	workCPU int // likewise, for thread
	latest  interval

	outside time.Duration // since at
	probes  probes

	deniedSince, deniedUntil time.Time
	searchAfter              time.Duration // when to look again for the program behind a wrapper
}

// An interval is the time between two readings. Its other figures are shares of that.
type interval struct {
	length                  time.Duration
	cpu, denied, io, paging float64
	asleep                  float64
	othersRun               float64 // what the rank's other threads have used
	rival                   profile.Rival
}

// probes count in which state a rank was found outside MPI. Older ones fade.
type probes struct{ all, asleep, io, paging float64 }

func (c *counters) isDenied() bool { return c.latest.denied >= deniedShare }

func (c *counters) deniedFor() time.Duration { return c.deniedUntil.Sub(c.deniedSince) }

// readKernel makes system calls at only some samples, since the first of them wakes further threads of Go's runtime.
func (s *Sampler) readKernel(now time.Time) {
	const maxPause, samplesPerProbe = time.Second, 8
	k := &s.kernel
	if rand.IntN(samplesPerProbe) == 0 || len(s.collectors) > 1 {
		k.probeNext(s.ranks)
	}
	// A job that has no page yet is most often just starting, and is not to be slowed.
	isStarting := s.fastUntil == 0 && len(s.collectors) == 1 && now.Sub(s.began) < minReadInterval
	if isStarting || now.Sub(k.lastRound) < minReadInterval || k.readAfter.After(now) {
		return
	}
	if limit := now.Add(-2 * minReadInterval); k.readAfter.Before(limit) {
		k.readAfter = limit
	}
	for range s.ranks {
		r := s.ranks[k.nextRank%len(s.ranks)]
		if k.readAfter.After(now) {
			return
		}
		k.nextRank++
		if !r.state.isInSpan() {
			continue
		}
		k.lastRound = now
		began := time.Now()
		isValid := r.readCounters(began, began.Sub(s.began))
		k.readAfter = k.readAfter.Add(min(readPauses*time.Since(began), maxPause/time.Duration(1+len(s.ranks)/16)))
		if isValid {
			s.addInterval(now, r)
		}
	}
}

func (s *Sampler) addInterval(now time.Time, r *rank) {
	const warnAfter, warnEvery = 10 * time.Second, 30 * time.Second
	c := &r.counters
	if c.isDenied() {
		c.latest.rival = s.kernel.rivals.of(now, r, s.ranks)
	}
	for _, collector := range s.collectors {
		collector.addInterval(r)
	}
	kind := c.latest.rival.Kind
	isAskedFor := s.isCrowded && kind != profile.OtherProcess
	if c.isDenied() && c.deniedFor() >= warnAfter && !isAskedFor && now.After(s.kernel.warnAfter) {
		s.kernel.warnAfter = now.Add(warnEvery)
		s.config.OnDenied()
	}
}

// readCounters reports whether it has set a new interval. age is that of the Sampler.
func (r *rank) readCounters(now time.Time, age time.Duration) bool {
	const maxSearchInterval = 30 * time.Second
	if r.page == nil && r.whyUnmapped == nil && age >= r.counters.searchAfter {
		r.counters.searchAfter = age + min(age, maxSearchInterval)
		if pid := survey.ProgramOf(r.firstPid); pid != r.program.pid {
			r.follow(pid)
		}
	}
	c, pid := &r.counters, r.program.pid
	before := *c
	c.at, c.outside, c.process = now, 0, proc.ProcessTask(pid)
	if !c.process.Alive() {
		return false
	}
	c.process.CPU = max(c.process.CPU, proc.ClockOf(pid))
	resident, peak := proc.Resident(pid)
	c.resident, c.peak = resident, max(c.peak, peak)
	c.threads = readThreads(pid, c.process.Threads, before.threads)
	mpiThread := pid
	if r.page != nil {
		mpiThread = r.page.ChooseThread(c.process.State == 'S')
	}
	if !before.process.Alive() {
		return false
	}
	c.latest = interval{length: now.Sub(before.at)}
	c.latest.cpu = c.latest.shareOf(c.process.CPU - before.process.CPU)
	c.compareThreads(pid, mpiThread, before.threads)
	c.findWaitsAsleep(&before)
	if r.state != unrecorded {
		c.findWaitsInKernel(pid, &before)
	}
	c.noteDenial(now)
	return true
}

func (i *interval) shareOf(d time.Duration) float64 { return max(0, d.Seconds()/i.length.Seconds()) }

// readThreads lists the threads again only if they may have changed.
func readThreads(pid, count int, before map[int]proc.Schedule) map[int]proc.Schedule {
	const maxThreads = 256
	threads := map[int]proc.Schedule{}
	read := func(tid int) {
		if s := proc.ScheduleOf(pid, tid); s.Run > 0 && len(threads) < maxThreads {
			threads[tid] = s
		}
	}
	for tid := range before {
		read(tid)
	}
	if len(threads) < min(count, maxThreads) {
		for _, tid := range proc.Threads(pid) {
			if _, isRead := threads[tid]; !isRead && len(threads) < maxThreads {
				read(tid)
			}
		}
	}
	return threads
}

// compareThreads finds the thread that does the work, and the one that has been denied most, for which the others wait.
// mpiThread is 0 if any thread may call MPI. It may have ended.
func (c *counters) compareThreads(pid, mpiThread int, before map[int]proc.Schedule) {
	const idle, busy = 0.1, 0.5
	i := &c.latest
	active := func(tid int) float64 {
		return i.shareOf(c.threads[tid].Run + c.threads[tid].Delay - before[tid].Run - before[tid].Delay)
	}
	busiest, mostDenied := pid, pid
	for tid, s := range c.threads {
		if active(tid) > active(busiest) {
			busiest = tid
		}
		if denied := min(1, i.shareOf(s.Delay-before[tid].Delay)); denied > i.denied {
			i.denied, mostDenied = denied, tid
		}
	}
	if _, isKnown := c.threads[mpiThread]; !isKnown && mpiThread != 0 {
		mpiThread = pid
	}
	c.thread = mpiThread
	if mpiThread == 0 || active(mpiThread) < idle && active(busiest) > busy {
		c.thread = busiest
	}
	i.asleep = 1 - min(1, active(c.thread))
	i.othersRun = i.cpu - i.shareOf(c.threads[mostDenied].Run-before[mostDenied].Run)
	cpuOf := func(tid int) int {
		if tid == pid {
			return c.process.LastCPU
		}
		return proc.TaskOf(pid, tid).LastCPU
	}
	c.workCPU = cpuOf(c.thread)
	c.lastCPU = c.workCPU
	if c.isDenied() {
		c.lastCPU = cpuOf(mostDenied)
	}
}

// findWaitsAsleep sets the shares of I/O and of paging, from the time asleep that the probes have told apart.
func (c *counters) findWaitsAsleep(before *counters) {
	const fading = 0.9
	i, p := &c.latest, &c.probes
	if outside := min(1, i.shareOf(before.outside)); p.asleep > 0 {
		// The first figure is sure, and is nearly all for a rank that is seldom in MPI.
		asleep := max(i.asleep-(1-outside), min(i.asleep, outside*p.asleep/p.all))
		i.io, i.paging = asleep*p.io/p.asleep, asleep*p.paging/p.asleep
	}
	*p = probes{p.all * fading, p.asleep * fading, p.io * fading, p.paging * fading}
}

// findWaitsInKernel adds the time in the kernel, as for a copy to the page cache or from compressed memory. All time in
// MPI is taken off that, since it may have been spent there too.
func (c *counters) findWaitsInKernel(pid int, before *counters) {
	const manyFaults, manyBytes = 100, 10 << 20 // for each second
	i := &c.latest
	outside := min(1, i.shareOf(before.outside))
	inKernel := min(outside, i.shareOf(c.process.System-before.process.System)-(1-outside))
	c.transferred = 0
	if inKernel < notableShare {
		return
	}
	c.transferred, _ = proc.Transferred(pid)
	switch seconds := i.length.Seconds(); {
	case float64(c.process.MajorFaults-before.process.MajorFaults) >= manyFaults*seconds:
		i.paging += inKernel
	case before.transferred > 0 && float64(c.transferred-before.transferred) >= manyBytes*seconds:
		i.io += inKernel
	}
}

// noteDenial lets a run of denied intervals go on over a short pause.
func (c *counters) noteDenial(now time.Time) {
	const maxPause = 2 * time.Second
	switch start := now.Add(-c.latest.length); {
	case c.isDenied() && start.Sub(c.deniedUntil) > maxPause:
		c.deniedSince, c.deniedUntil = start, now
	case c.isDenied():
		c.deniedUntil = now
	case now.Sub(c.deniedUntil) > maxPause:
		c.deniedSince = c.deniedUntil
	}
}

// probeNext looks at one rank that may be outside MPI, and has lately slept.
func (k *kernelReader) probeNext(ranks []*rank) {
	for range ranks {
		k.nextProbed++
		r := ranks[k.nextProbed%len(ranks)]
		if (r.state == outside || r.state == unrecorded) && r.counters.latest.asleep >= notableShare {
			r.counters.probes.add(r.program.pid, r.counters.thread)
			return
		}
	}
}

// add goes by the thread's state alone where the kernel does not show its system call.
func (p *probes) add(pid, tid int) {
	const running, uninterruptible, stopped, traced, noCall = 'R', 'D', 'T', 't', -1
	p.all++
	call, isBlocked := proc.BlockedIn(pid, tid)
	state := proc.TaskOf(pid, tid).State
	if !isBlocked && state != running { // It may have gone to sleep between the two readings.
		call, isBlocked = proc.BlockedIn(pid, tid)
		state = proc.TaskOf(pid, tid).State
	}
	switch {
	case !isBlocked && state == running:
		return
	case isBlocked && call.Number == noCall && state != stopped && state != traced:
		p.paging++
	case isBlocked && isIOCall(call.Number) || state == uninterruptible:
		p.io++
	}
	p.asleep++
}

func isIOCall(number int) bool {
	return slices.Contains([]int{
		unix.SYS_READ, unix.SYS_READV, unix.SYS_PREAD64, unix.SYS_PREADV, unix.SYS_WRITE, unix.SYS_WRITEV,
		unix.SYS_PWRITE64, unix.SYS_PWRITEV, unix.SYS_OPENAT, unix.SYS_CLOSE, unix.SYS_FSYNC, unix.SYS_FDATASYNC,
		unix.SYS_MSYNC, unix.SYS_FLOCK, unix.SYS_FCNTL, unix.SYS_IO_GETEVENTS, unix.SYS_IO_URING_ENTER,
		unix.SYS_RECVFROM, unix.SYS_RECVMSG, unix.SYS_SENDTO, unix.SYS_SENDMSG, unix.SYS_CONNECT,
	}, number)
}
