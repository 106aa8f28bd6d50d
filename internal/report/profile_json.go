package report

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/rankrun/rankrun/internal/model/profile"
)

// This file writes a profile as JSON, and reads it back.

// ProfileJSON returns the whole profile.
func ProfileJSON(p *profile.Profile) string {
	return jsonLine(struct {
		Format int `json:"format"`
		*profile.Profile
	}{jsonFormat, p})
}

// ShortProfileJSON returns as much of a profile as fits in limit bytes, or "". It leaves out the details first.
func ShortProfileJSON(whole *profile.Profile, limit int) string {
	const leastBytesOfRank = 60
	p := *whole
	withoutRanks := func() { p.Ranks = []profile.Rank{} }
	if len(p.Ranks)*leastBytesOfRank > limit {
		withoutRanks()
	}
	p.Frames, p.Stacks = nil, nil
	if len(whole.Stacks) > 0 || len(p.Ranks) < len(whole.Ranks) {
		p.Notes = append(slices.Clip(p.Notes), shortFormNote)
	}
	withoutCalls := func() {
		p.Ranks = slices.Clone(p.Ranks)
		for i := range p.Ranks {
			p.Ranks[i].Calls = nil
		}
	}
	withoutGroups := func() { p.Groups = []profile.Group{} }
	withoutTimeline := func() { p.Timeline = nil }
	for _, shorten := range []func(){func() {}, withoutCalls, withoutTimeline, withoutRanks, withoutGroups} {
		shorten()
		if text := ProfileJSON(&p); len(text) <= limit {
			return text
		}
		if !slices.Contains(p.Notes, shortFormNote) {
			p.Notes = append(slices.Clip(p.Notes), shortFormNote)
		}
	}
	return ""
}

const shortFormNote = "This is the short form that is kept of an ended job. --profile-file FILE keeps it all."

// ErrNoProfile says that some JSON is not a profile.
var ErrNoProfile = errors.New("it is not a profile in JSON; save one with --profile-file FILE.json, " +
	"or with rankrun profile --report FILE.json")

// ReadProfile returns a profile in JSON, once it has passed its Check.
func ReadProfile(text string) (*profile.Profile, error) {
	var saved struct {
		Format  int    `json:"format"`
		Failure string `json:"failure"`
		profile.Profile
	}
	err := json.Unmarshal([]byte(text), &saved)
	_, isSyntaxError := errors.AsType[*json.SyntaxError](err)
	switch {
	case saved.Format > jsonFormat:
		return nil, newerFormatError(saved.Format)
	case saved.Failure != "":
		return nil, fmt.Errorf("no profile could be made: %.300s", saved.Failure)
	case isSyntaxError && !looksLikeJSON(text), !isSyntaxError && saved.WaitedFor == nil:
		return nil, ErrNoProfile
	case err != nil:
		return nil, damagedError(err)
	}
	if err := saved.Check(); err != nil {
		return nil, damagedError(err)
	}
	return &saved.Profile, nil
}
