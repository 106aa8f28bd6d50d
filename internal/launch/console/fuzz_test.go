package console

import (
	"regexp"
	"testing"
	"time"

	"github.com/rankrun/rankrun/internal/model/jobinfo"
)

func FuzzPatterns(f *testing.F) {
	for _, text := range []string{"out.%r.%g", "[%h:%p %t] 100%%", "%%%", "%d", "%%r%"} {
		f.Add(text)
	}
	escape := regexp.MustCompile(`(?s)%.?`)
	meanings := map[string]string{"%r": "5", "%g": "1", "%p": "3", "%h": "%r", "%t": "00:00:00.000000", "%%": "%"}
	f.Fuzz(func(t *testing.T, text string) {
		valid := true
		want := escape.ReplaceAllStringFunc(text, func(found string) string {
			valid = valid && meanings[found] != ""
			return meanings[found]
		})
		from := Origin{Proc: jobinfo.Proc{World: 2, Rank: 5}, Host: 3, Hostname: "%r"}
		got := Pattern(text).expand(from, time.Time{})
		err := Pattern(text).Check()
		if valid != (err == nil) || valid && got != want {
			t.Fatalf("got %q, %v; want %q", got, err, want)
		}
	})
}
