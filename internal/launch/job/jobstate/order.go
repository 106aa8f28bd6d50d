package jobstate

import (
	"slices"
	"time"

	"github.com/rankrun/rankrun/internal/launch/fleet/step"
	"github.com/rankrun/rankrun/internal/link/msg"
	"github.com/rankrun/rankrun/internal/model/evidence"
	"github.com/rankrun/rankrun/internal/model/jobinfo"
)

// This file keeps the order of failures. A rank that has sent a notice waits while its stack is taken, so a later
// failure could overtake it, and would then give the job its status. And a rank that fails because it has lost a peer
// may end sooner than that peer does.

// order holds back the news of a failure while that of an earlier one is still to come.
type order struct {
	shared
	deliver func(msg.Message)

	waiting []jobinfo.Proc // the ranks that have sent a notice and have not ended, the earliest first
	held    []heldNews
}

type heldNews struct {
	rank    jobinfo.Proc
	message msg.Message
	after   []jobinfo.Proc // the ranks that had sent a notice before it failed
	until   time.Time      // zero unless it has lost a peer, whose own end is then waited for
}

// causeOverdue ends the wait for the end of a lost peer.
type causeOverdue struct{ step.IsEvent }

// noticeExpired ends the wait for a rank's end, which may never come if a wrapper goes on.
type noticeExpired struct {
	step.IsEvent
	rank jobinfo.Proc
}

// failing takes the news that a rank has sent a notice.
func (o *order) failing(rank jobinfo.Proc) {
	const maxWaiting = 8 // Only the first failure matters, and the others are there in case its wrapper goes on.
	if !o.Ending.IsStopping() && len(o.waiting) < maxWaiting && !slices.Contains(o.waiting, rank) {
		o.waiting = append(o.waiting, rank)
		o.Queue.After(evidence.FailureLookTime+time.Second, noticeExpired{rank: rank})
	}
}

// take delivers a rank's abort or bad end, now or later.
func (o *order) take(rank jobinfo.Proc, message msg.Message) {
	after := o.waiting
	if at := slices.Index(after, rank); at >= 0 {
		after = after[:at]
	}
	news := heldNews{rank: rank, message: message, after: slices.Clone(after)}
	if exited, is := message.(*msg.Exited); is && exited.Failure.HasLostPeer && !o.Ending.IsStopping() {
		news.until = o.Queue.Now.Add(o.patience())
		o.Queue.After(o.patience(), causeOverdue{})
	}
	o.held = append(o.held, news)
	o.release()
}

// patience returns how long the end of a lost peer is waited for. A script for PyTorch often closes its connections in
// a finally clause, and may then clean up for seconds before its exception is printed.
func (o *order) patience() time.Duration {
	if o.rankOptions.Torch {
		return 5 * time.Second
	}
	return time.Second
}

// isNoPeerLeft reports whether all ranks that have not been counted as ended are held for the loss of a peer.
func (o *order) isNoPeerLeft() bool {
	return len(o.held) == o.worlds.running &&
		!slices.ContainsFunc(o.held, func(news heldNews) bool { return news.until.IsZero() })
}

func (o *order) expire(rank jobinfo.Proc) {
	o.waiting = slices.DeleteFunc(o.waiting, func(other jobinfo.Proc) bool { return other == rank })
	o.release()
}

// release delivers all that need not wait any more. Once the job is being stopped, the first failure is settled.
func (o *order) release() {
	isNoPeerLeft := o.isNoPeerLeft()
	isWaiting := func(rank jobinfo.Proc) bool { return slices.Contains(o.waiting, rank) }
	isFree := func(news heldNews) bool {
		isDue := isNoPeerLeft || !o.Queue.Now.Before(news.until)
		return o.Ending.IsStopping() || !slices.ContainsFunc(news.after, isWaiting) && isDue
	}
	for i := slices.IndexFunc(o.held, isFree); i >= 0; i = slices.IndexFunc(o.held, isFree) {
		news := o.held[i]
		o.held = slices.Delete(o.held, i, i+1)
		o.waiting = slices.DeleteFunc(o.waiting, func(other jobinfo.Proc) bool { return other == news.rank })
		o.deliver(news.message)
	}
}
