package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rankrun/rankrun/test/rig"
)

// A shell runs scripts on one host, in a directory that is the test's own.
// rankrun and the scripts of testdata are on its PATH.
type shell struct {
	t      *testing.T
	prefix []string
	limit  time.Duration

	keepsSharingWarning bool // stderr keeps rankrun's warning that ranks share cores
}

// usualLimit only ends a script that hangs. It is far above what any takes on a busy machine.
const usualLimit = 5 * time.Minute

func here(t *testing.T) shell {
	dir := t.TempDir()
	return shell{t: t, prefix: slices.Concat([]string{"env", "-i", "-C", dir}, rig.Env(dir)), limit: usualLimit}
}

func (s shell) run(script string, values ...any) result {
	s.t.Helper()
	if len(values) > 0 {
		script = fmt.Sprintf(script, values...)
	}
	timeout := []string{"timeout", "-k", "10", fmt.Sprint(s.limit.Seconds())}
	argv := slices.Concat(s.prefix, timeout, []string{"bash", "-c", "PATH=" + work + ":$PATH\n" + script})
	cmd := exec.Command(argv[0], argv[1:]...)
	var stdout, stderr strings.Builder
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	cmd.WaitDelay = 10 * time.Second
	if err := cmd.Run(); cmd.ProcessState == nil {
		s.t.Fatal(err)
	}
	messages := stderr.String()
	if !s.keepsSharingWarning {
		// Whether a test's ranks outnumber the cores depends on the machine.
		messages = regexp.MustCompile(`rankrun: \d+ ranks on \S+ share .*\n(  .*\n)*`).ReplaceAllString(messages, "")
	}
	return result{s.t, script, cmd.ProcessState.ExitCode(), stdout.String(), messages}
}

// A lab is the hosts head, node1, node2 and so on, for one test.
type lab struct {
	t       *testing.T
	cluster []string
}

// newLab takes the options of `cluster up`, and adds sshd.
func newLab(t *testing.T, options ...string) lab {
	t.Helper()
	need(t, "/usr/sbin/sshd")
	return startLab(t, append(options, "ssh")...)
}

func startLab(t *testing.T, options ...string) lab {
	t.Helper()
	var sudo []string
	if os.Geteuid() != 0 {
		sudo = []string{"sudo", "-n"}
	}
	probe := slices.Concat(sudo, []string{"unshare", "-n", "true"})
	if exec.Command(probe[0], probe[1:]...).Run() != nil {
		lack(t, "the lab, which takes root or sudo, and the right to make namespaces")
	}
	parent, err := os.MkdirTemp(work, "lab")
	if err != nil {
		t.Fatal(err)
	}
	l := lab{t, slices.Concat(sudo, []string{"../lab/cluster", "--dir", filepath.Join(parent, "srv")})}
	t.Cleanup(func() { l.do("down") })
	l.do(append([]string{"up"}, options...)...)
	return l
}

func (l lab) do(args ...string) {
	l.t.Helper()
	cmd := exec.Command(l.cluster[0], slices.Concat(l.cluster[1:], args)...)
	if output, err := cmd.CombinedOutput(); err != nil {
		l.t.Fatalf("cluster %v: %v\n%s", args, err, output)
	}
}

// user is an unprivileged user on host, in the home that all hosts share.
func (l lab) user(host string) shell {
	return shell{t: l.t, prefix: slices.Concat(l.cluster, []string{"exec", "-u", host}), limit: usualLimit}
}

func (l lab) root(host string) shell {
	return shell{t: l.t, prefix: slices.Concat(l.cluster, []string{"exec", host}), limit: usualLimit}
}

// wantNoFiles checks the /dev/shm and /tmp of the first hosts.
func (l lab) wantNoFiles() {
	l.t.Helper()
	for _, host := range []string{"head", "node1", "node2", "node3"} {
		l.root(host).run("find /dev/shm /tmp -mindepth 1").ok().prints()
	}
}

// wantNothingLeft checks for files, and for any process of the user's on any host.
func (l lab) wantNothingLeft() {
	l.t.Helper()
	l.root("head").run("await 30 '! pgrep -u lab >/dev/null' || { ps -fu lab; exit 1; }; find home -name '.rankrun*'").
		ok().prints()
	l.wantNoFiles()
}

// nodes returns the names of the first n nodes, each so many times over.
func nodes(n, times int) (names []string) {
	for i := range n * times {
		names = append(names, fmt.Sprint("node", 1+i/times))
	}
	return names
}

// bothWays runs test with ranks on the launcher's host, and over ssh. hosts is the option that chooses.
func bothWays(t *testing.T, test func(t *testing.T, s shell, hosts string)) {
	each(t, []string{"local", "ssh"}, func(t *testing.T, way string) {
		if way == "local" {
			test(t, here(t), "--oversubscribe")
		} else {
			test(t, newLab(t).user("head"), "--oversubscribe -H node1,node2")
		}
	})
}

// A result is what a script did. Its checks chain.
type result struct {
	t              *testing.T
	script         string
	status         int
	stdout, stderr string
}

func (r result) check(ok bool, format string, args ...any) result {
	r.t.Helper()
	if !ok {
		r.t.Fatalf("want %s\n--- script\n%s\n--- status %d, stdout\n%.4000s--- stderr\n%.4000s",
			fmt.Sprintf(format, args...), r.script, r.status, r.stdout, r.stderr)
	}
	return r
}

func (r result) exits(status int) result {
	r.t.Helper()
	return r.check(r.status == status, "status %d", status)
}

// ok wants status 0, and no message from rankrun.
func (r result) ok() result {
	r.t.Helper()
	return r.exits(0).check(!strings.Contains(r.stderr, "rankrun:"), "no message from rankrun")
}

// prints wants these lines on stdout, in any order, and no others.
func (r result) prints(lines ...string) result {
	r.t.Helper()
	got := strings.FieldsFunc(r.stdout, func(c rune) bool { return c == '\n' })
	same := slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(lines)))
	return r.check(same, "the lines %.2000s", fmt.Sprintf("%q", lines))
}

func (r result) silent() {
	r.t.Helper()
	r.check(r.stderr == "", "nothing on stderr")
}

// shows wants a match on stdout for each pattern.
func (r result) shows(patterns ...string) {
	r.t.Helper()
	for _, pattern := range patterns {
		r.check(regexp.MustCompile(pattern).MatchString(r.stdout), "stdout to match %q", pattern)
	}
}

// says wants a match on stderr for each pattern.
func (r result) says(patterns ...string) result {
	r.t.Helper()
	for _, pattern := range patterns {
		r.check(regexp.MustCompile(pattern).MatchString(r.stderr), "stderr to match %q", pattern)
	}
	return r
}

// fails wants status, and one message from rankrun that matches each pattern.
func (r result) fails(status int, patterns ...string) result {
	r.t.Helper()
	return r.exits(status).check(strings.Count(r.stderr, "rankrun:") == 1, "one message from rankrun").says(patterns...)
}

// perRank returns one line for each of n ranks.
func perRank(n int, line func(rank int) string) (lines []string) {
	for rank := range n {
		lines = append(lines, line(rank))
	}
	return lines
}

// greetings returns what the hello examples print when their ranks run on hosts.
func greetings(hosts ...string) []string {
	n := len(hosts)
	return perRank(n, func(rank int) string {
		return fmt.Sprintf("rank %d of %d on %s: sum %d", rank, n, hosts[rank], n*(n-1)/2)
	})
}

func hostname(t *testing.T) string {
	name, err := os.Hostname()
	if err != nil {
		t.Fatal(err)
	}
	return name
}

func localGreetings(t *testing.T, n int) []string {
	return greetings(slices.Repeat([]string{hostname(t)}, n)...)
}
