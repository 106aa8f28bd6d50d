package agentstate

import "github.com/rankrun/rankrun/internal/link/msg"

// This file merges the launcher's Stop messages into one request. A later Stop can make the shutdown more urgent.

// An urgency says which waits of the shutdown are skipped. It only rises.
type urgency int

const (
	afterDelay urgency = iota // the ranks get the first Stop's Delay, and then the grace period
	termNow                   // they get only the grace period
	killNow                   // they get neither
)

// A checkpoint says whether the ranks may take unlimited time over TERM. It only moves down this list.
type checkpoint int

const (
	noCheckpoint      checkpoint = iota
	checkpointAllowed            // a scheduler is ending the job, and will enforce its own limit
	checkpointOver               // it was allowed, and a further Stop has ended that
)

// A stopRequest is the sum of all requests to end this host's part of the job.
type stopRequest struct {
	first       *msg.Stop // nil until one has come; its other fields hold for the whole shutdown
	urgency     urgency
	checkpoint  checkpoint
	skipSurveys bool
}

func (s *stopRequest) add(stop *msg.Stop) {
	if s.first == nil {
		s.first = stop
	}
	s.skipSurveys = s.skipSurveys || stop.SkipSurveys
	switch {
	case stop.Now:
		s.urgency = killNow
	case stop.Delay == 0:
		s.urgency = max(s.urgency, termNow)
	}
	switch {
	case stop.AwaitScheduler:
		s.checkpoint = max(s.checkpoint, checkpointAllowed)
	case s.checkpoint == checkpointAllowed:
		s.checkpoint = checkpointOver
	}
}

func (s *stopRequest) exists() bool { return s.first != nil }

func (s *stopRequest) skipsSurveys() bool { return s.skipSurveys }

func (s *stopRequest) killsNow() bool { return s.urgency == killNow }

// byScheduler reports whether a scheduler's TERM is ending the job.
func (s *stopRequest) byScheduler() bool { return s.checkpoint != noCheckpoint }

func (s *stopRequest) allowsCheckpoint() bool {
	return s.checkpoint == checkpointAllowed && !s.killsNow()
}
