package console

import (
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/rankrun/rankrun/internal/base/exit"
	"github.com/rankrun/rankrun/internal/link/msg"
	"github.com/rankrun/rankrun/internal/model/jobinfo"
)

func origin(rank int, stream jobinfo.Stream) Origin {
	proc := jobinfo.Proc{World: jobinfo.FirstWorld, Rank: rank}
	return Origin{Proc: proc, Stream: stream, WorldSize: 12, Host: 2, Hostname: "node"}
}

func create(t *testing.T, path string) int {
	t.Helper()
	file, err := os.Create(path)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { file.Close() })
	return int(file.Fd())
}

func start(format Format, stdout, stderr int) *Console {
	return New(Config{Format: format, Stdout: stdout, Stderr: stderr, Written: func(int, *msg.Output) {}})
}

// sendStream sends the whole of one stream, with its end.
func sendStream(c *Console, from Origin, text string) {
	c.Output(from, &msg.Output{Data: []byte(text)})
	c.Output(from, &msg.Output{})
}

// expectFiles compares the files of the working directory that are not empty.
func expectFiles(t *testing.T, c *Console, want map[string]string) {
	t.Helper()
	<-c.Flush()
	got := map[string]string{}
	err := filepath.WalkDir(".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		data, err := os.ReadFile(path)
		if len(data) > 0 {
			got[path] = string(data)
		}
		return err
	})
	if err != nil || !maps.Equal(got, want) {
		t.Errorf("got %q, %v; want %q", got, err, want)
	}
}

func failure(t *testing.T, c *Console) *exit.Error {
	t.Helper()
	<-c.Flush()
	if len(c.Failed()) == 0 {
		t.Fatal("no failure was reported")
	}
	return <-c.Failed()
}

func TestFormats(t *testing.T) {
	type files = map[string]string
	for name, c := range map[string]struct {
		format Format
		want   files
	}{
		"plain": {Format{}, files{"out": "a\nb\n", "err": "c\n"}},
		"tag":   {Format{Tag: true}, files{"out": "[1,0]<stdout>:a\n[1,11]<stdout>:b\n", "err": "[1,0]<stderr>:c\n"}},
		"prefix": {Format{Prefix: "%r %g %p %h %%r|"},
			files{"out": "0 0 2 node %r|a\n11 0 2 node %r|b\n", "err": "0 0 2 node %r|c\n"}},
		"directory": {Format{Directory: "d"}, files{"out": "a\nb\n", "err": "c\n",
			"d/1/rank.00/stdout": "a\n", "d/1/rank.11/stdout": "b\n", "d/1/rank.00/stderr": "c\n"}},
		"only a directory": {Format{Directory: "d", OnlyCopy: true},
			files{"d/1/rank.00/stdout": "a\n", "d/1/rank.11/stdout": "b\n", "d/1/rank.00/stderr": "c\n"}},
		"a file for each rank": {Format{Files: [2]Pattern{"%h/o.%r"}},
			files{"node/o.0": "a\n", "node/o.11": "b\n", "err": "c\n"}},
		"one file for all": {Format{Files: [2]Pattern{"log", "./log"}, Prefix: "%r:"},
			files{"log": "0:a\n11:b\n0:c\n"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Chdir(t.TempDir())
			console := start(c.format, create(t, "out"), create(t, "err"))
			sendStream(console, origin(0, jobinfo.Stdout), "a\n")
			sendStream(console, origin(11, jobinfo.Stdout), "b\n")
			sendStream(console, origin(0, jobinfo.Stderr), "c\n")
			expectFiles(t, console, c.want)
		})
	}
}

func TestTimes(t *testing.T) {
	tag := Format{Timestamp: true, Tag: true}.tagger(origin(3, jobinfo.Stdout))()
	if !regexp.MustCompile(`^\[\d{4}-\d\d-\d\d \d\d:\d\d:\d\d\.\d{3}\] \[1,3\]<stdout>:$`).MatchString(tag) {
		t.Errorf("the tag is %q", tag)
	}
	now := time.Date(2020, 1, 2, 13, 4, 5, 6000, time.UTC)
	if got := Pattern("<%t>").expand(Origin{}, now); got != "<13:04:05.000006>" {
		t.Errorf("%%t is %q", got)
	}
}

func TestPatternCheck(t *testing.T) {
	for pattern, valid := range map[Pattern]bool{
		"": true, "%r%g%p%h%t": true, "100%%": true, "%%d": true, "%d": false, "out%": false, "%%%": false,
	} {
		if err := pattern.Check(); (err == nil) != valid {
			t.Errorf("%q: got %v", pattern, err)
		}
	}
}

func TestOldOutputIsReplaced(t *testing.T) {
	t.Chdir(t.TempDir())
	if err := os.WriteFile("log", []byte("an earlier job\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	c := start(Format{Files: [2]Pattern{"log"}}, create(t, "out"), create(t, "err"))
	sendStream(c, origin(0, jobinfo.Stdout), "new\n")
	expectFiles(t, c, map[string]string{"log": "new\n"})
}

func TestOwnMessagesStartALineOfTheirOwn(t *testing.T) {
	t.Chdir(t.TempDir())
	screen := create(t, "screen")
	c := start(Format{}, screen, screen)
	c.Status("waiting")
	sendStream(c, origin(0, jobinfo.Stdout), "unfinished")
	c.Print("rankrun: failed\n")
	expectFiles(t, c, map[string]string{"screen": "waiting\r\x1b[Kunfinished\nrankrun: failed\n"})
}

// Another program on the same pipe may have made it non-blocking.
func TestOutputFlowsThroughAFullPipeWithNoFlush(t *testing.T) {
	reader, writer, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer reader.Close()
	defer writer.Close()
	fd, written := int(writer.Fd()), make(chan int, 1)
	if err := syscall.SetNonblock(fd, true); err != nil {
		t.Fatal(err)
	}
	c := New(Config{Stdout: fd, Stderr: fd, Written: func(host int, _ *msg.Output) { written <- host }})
	want := strings.Repeat("a line\n", 1<<19) + "Name? "
	c.Output(origin(0, jobinfo.Stdout), &msg.Output{Data: []byte(want)})
	got := make([]byte, len(want))
	if _, err := io.ReadFull(reader, got); err != nil || string(got) != want {
		t.Errorf("the output differs: %v", err)
	}
	if host := <-written; host != 2 {
		t.Errorf("the window of host %d was refilled", host)
	}
	<-c.Flush()
}

func TestClosedPipeEndsTheJobAsSIGPIPEWould(t *testing.T) {
	reader, writer, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer writer.Close()
	reader.Close()
	c := start(Format{}, int(writer.Fd()), create(t, filepath.Join(t.TempDir(), "err")))
	sendStream(c, origin(0, jobinfo.Stdout), "a\n")
	if got := failure(t, c); got.Status != 141 || !strings.Contains(got.Text, "stdout") {
		t.Errorf("got %+v", *got)
	}
}

func TestFailedWriteEndsTheJob(t *testing.T) {
	readOnly, err := os.Open(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	defer readOnly.Close()
	c := start(Format{}, create(t, filepath.Join(t.TempDir(), "out")), int(readOnly.Fd()))
	sendStream(c, origin(0, jobinfo.Stderr), "a\n")
	if got := failure(t, c); got.Status != exit.Failure || !strings.Contains(got.Text, "cannot write to stderr") {
		t.Errorf("got %+v", *got)
	}
}

func TestFileThatCannotBeMadeIsNamedAndItsOutputKept(t *testing.T) {
	t.Chdir(t.TempDir())
	c := start(Format{Files: [2]Pattern{"out/%r"}}, create(t, "out"), create(t, "err"))
	err := c.Check(origin(0, jobinfo.Stdout))
	if err == nil || !strings.Contains(err.Error(), "out/0: not a directory") {
		t.Errorf("Check gave %v", err)
	}
	sendStream(c, origin(1, jobinfo.Stdout), "a\n")
	if got := failure(t, c); got.Status != exit.Failure || !strings.Contains(got.Text, "out/1") {
		t.Errorf("got %+v", *got)
	}
	expectFiles(t, c, map[string]string{"out": "a\n"})
}
