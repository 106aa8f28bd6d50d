package proc

import (
	"strings"
	"testing"
	"time"
)

// A process chooses its own name, which stands unquoted among the numbers.
func FuzzStat(f *testing.F) {
	for _, name := range []string{"solver", "a) Z 1 (b", "\n", ") R" + strings.Repeat(" 9", 40)} {
		f.Add(name)
	}
	f.Fuzz(func(t *testing.T, name string) {
		stat := []byte("7 (" + name + ") S 3 7 5" + strings.Repeat(" 2", 40) + "\n")
		if p, alive := parseStat(7, stat); !alive || p != (Process{7, 3, 5, name}) {
			t.Fatalf("got %+v", p)
		}
		if task := parseTask(stat); task != (Task{'S', 40 * time.Millisecond, 20 * time.Millisecond, 2, 2, 2}) {
			t.Fatalf("got %+v", task)
		}
		p, alive := parseStat(7, []byte(name))
		if alive && !strings.Contains(name, "("+p.Name+")") || parseTask([]byte(name)).State == ' ' {
			t.Fatalf("got %+v", p)
		}
	})
}
