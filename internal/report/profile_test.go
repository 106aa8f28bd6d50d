package report

import (
	"strings"
	"testing"
	"unicode/utf8"

	"pgregory.net/rapid"

	"github.com/rankrun/rankrun/internal/base/idset"
	"github.com/rankrun/rankrun/internal/model/evidence"
	"github.com/rankrun/rankrun/internal/model/profile"
)

// profileOf returns one of some ranks, in which every text from outside is name.
func profileOf(ranks int, name string) *profile.Profile {
	f, all := evidence.Frame{Function: name, File: "/src/" + name, Line: 7}, idset.Range(0, ranks-1)
	p := &profile.Profile{
		Subject: profile.Subject{Job: name, Program: name, Size: ranks, Hosts: 1}, Summary: "It waits in " + name,
		Seconds: 2, Efficiency: &profile.Efficiency{Parallel: 0.5, LoadBalance: 0.5, Communication: 1},
		WaitedFor: []profile.Blame{{Ranks: idset.Of(0), Frame: f}}, Groups: []profile.Group{{Ranks: all}},
		Calls: []profile.Call{{Call: name, Share: 0.5, Frame: f}}, Hot: []profile.HotSpot{{Share: 0.5, Frame: f}},
		Advice: []string{name}, Notes: []string{name}, Frames: []evidence.Frame{{Function: "main"}, f},
		Timeline: &profile.Timeline{
			PeriodSeconds: 1, LoadBalance: []float64{1, -1}, TotalBytes: []int64{9, 0}, LargestBytes: []int64{5, 0},
			Rows: []profile.Row{{Ranks: all, Outside: []int{50, -1}}},
		},
	}
	for r := range ranks {
		p.Ranks = append(p.Ranks, profile.Rank{Rank: r, Host: name, Calls: p.Calls})
		p.Stacks = append(p.Stacks, profile.Stack{Rank: r, Frames: []int32{0, 1}, Seconds: 2})
	}
	return p
}

func TestNamesInAProfileStayText(t *testing.T) {
	p := profileOf(2, "<script>\x1b[2J;\n")
	if page := ProfileHTML(p); strings.Contains(page, "<script") || !strings.Contains(page, "&lt;script") {
		t.Errorf("got %s", page)
	}
	if text := ProfileText(p) + ProfileFolded(p); strings.Contains(text, "\x1b") {
		t.Errorf("got %q", text)
	}
	if folded := ProfileFolded(p); folded != `main;<script>\x1b[2J,  4000`+"\n" {
		t.Errorf("got %q", folded)
	}
}

func TestAScreenFitsItsTerminal(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		width, height := rapid.IntRange(1, 200).Draw(t, "width"), rapid.IntRange(1, 50).Draw(t, "height")
		lines := strings.Split(ProfileScreen(profileOf(3, rapid.String().Draw(t, "name")), width, height), "\n")
		for _, line := range lines {
			if utf8.RuneCountInString(line) > width || len(lines)-1 > height {
				t.Fatalf("got %q", lines)
			}
		}
	})
}

func TestTheShortFormKeepsWhatFits(t *testing.T) {
	const limit = 16 << 10
	for ranks, wantRanks := range map[int]int{4: 4, 150: 150, 5000: 0} {
		text := ShortProfileJSON(profileOf(ranks, "solve"), limit)
		p, err := ReadProfile(text)
		if err != nil || len(text) > limit || len(p.Ranks) != wantRanks || len(p.WaitedFor) != 1 || len(p.Notes) != 2 {
			t.Errorf("%d ranks: got %.300s, %v", ranks, text, err)
		}
	}
}

func FuzzReadProfile(f *testing.F) {
	f.Add(ProfileJSON(profileOf(2, "solve")))
	f.Add(`{"waited_for":[],"stacks":[{"frames":[1]}]}`)
	f.Add(`{"waited_for":[{}],"groups":[{}],"timeline":{"rows":[{}]}}`)
	f.Fuzz(func(t *testing.T, text string) {
		p, err := ReadProfile(text)
		if err != nil {
			return
		}
		if ProfileText(p) == "" || ProfileHTML(p) == "" || ProfilePprof(p)+ProfileFolded(p) == "" {
			t.Error("a format is empty")
		}
		if again, err := ReadProfile(ProfileJSON(p)); err != nil || ProfileText(again) != ProfileText(p) {
			t.Errorf("it does not come back the same: %v", err)
		}
	})
}
