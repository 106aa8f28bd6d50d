package contact

import (
	"encoding/json"
	"path/filepath"
	"reflect"
	"testing"
	"time"
)

func FuzzRecordsAndSocketNames(f *testing.F) {
	f.Add(`{"format":1,"job":"t-1","pid":7,"started":"2026-01-02T03:04:05Z",` +
		`"self":"/bin/r","key":"AQI=","addresses":["192.0.2.1:5"]}`)
	f.Add(`{"job":"../../.ssh/x"}`)
	f.Add(socketName("t-1", 1000, 7))
	f.Setenv("XDG_STATE_HOME", f.TempDir())
	f.Fuzz(func(t *testing.T, text string) {
		if job, uid, pid, ok := parseSocketName(text); ok {
			job2, uid2, pid2, _ := parseSocketName(socketName(job, uid, pid))
			if job2 != job || uid2 != uid || pid2 != pid {
				t.Fatalf("%q %d %d came back as %q %d %d", job, uid, pid, job2, uid2, pid2)
			}
		}
		c, ok := parseRecord([]byte(text))
		if !ok {
			return
		}
		if path := recordPath(c.Job); filepath.Dir(path) != directory() {
			t.Fatalf("to forget it would remove %s", path)
		}
		c.Started = time.Time{} // JSON reads zones that it does not write
		public, _ := json.Marshal(c.Public())
		back, ok := parseRecord(public)
		if !ok || back.Key != nil || back.Addresses != nil || !reflect.DeepEqual(back, c.Public()) {
			t.Fatalf("%+v is answered as %s", c, public)
		}
	})
}
