package agent

import (
	"io"
	"net"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/rankrun/rankrun/internal/base/exit"
	"github.com/rankrun/rankrun/internal/base/idset"
	"github.com/rankrun/rankrun/internal/launch/thishost"
	"github.com/rankrun/rankrun/internal/link/msg"
	"github.com/rankrun/rankrun/internal/model/jobinfo"
	"github.com/rankrun/rankrun/internal/system/proc"
)

const pmiInit = `pmi "cmd=init pmi_version=1 pmi_subversion=1"; `

func TestRanksRunToTheirEnd(t *testing.T) {
	const ranks = 5
	l := startAgent(t, &msg.Welcome{})
	l.launch(ranks, l.shellRanks(pmiInit+`echo out$rank; echo err$rank >&2; pmi cmd=finalize; exit $rank`))
	for range ranks {
		exited := await[*msg.Exited](l)
		if exited.Status.ExitStatus() != exited.Proc.Rank || exited.Stage != jobinfo.Finalized {
			t.Errorf("got %+v", exited)
		}
	}
	l.stop(&msg.Stop{Finished: true, Delay: hangTimeout})
	lines := slices.Sorted(strings.FieldsSeq(l.output.String()))
	if got := strings.Join(lines, " "); got != "err0 err1 err2 err3 err4 out0 out1 out2 out3 out4" {
		t.Errorf("the output is %q", got)
	}
}

func TestAnAbortIsReportedBeforeTheExit(t *testing.T) {
	l := startAgent(t, &msg.Welcome{})
	l.launch(1, l.shellRanks(pmiInit+`echo "cmd=abort exitcode=7" >&8; exit 1`))
	await[*msg.Exited](l)
	if !slices.ContainsFunc(l.unread, func(m msg.Message) bool {
		abort, ok := m.(*msg.Abort)
		return ok && abort.Code == 7
	}) {
		t.Errorf("before the exit came only %+v", l.unread)
	}
}

func TestInputReachesARank(t *testing.T) {
	l := startAgent(t, &msg.Welcome{})
	launch := l.shellRanks(`echo "read $(cat)."`)
	launch.Input = idset.Of(1)
	l.launch(2, launch)
	l.send(&msg.Input{Data: []byte("text")})
	l.send(&msg.Input{})
	l.send(&msg.Credit{Cost: 1})
	l.awaitOutput("read text.")
	l.awaitOutput("read .")
}

func TestAProgramThatIsMissing(t *testing.T) {
	l := startAgent(t, &msg.Welcome{})
	l.launch(2, &msg.Launch{Apps: []jobinfo.App{{Argv: []string{"./absent"}, Dir: t.TempDir()}}})
	if failure := await[*msg.NotStarted](l); failure.Status != exit.NotFound {
		t.Errorf("got %+v", failure)
	}
	l.stop(&msg.Stop{})
}

func TestTERMComesBeforeKILL(t *testing.T) {
	l := startAgent(t, &msg.Welcome{Grace: time.Hour})
	l.launch(1, l.shellRanks(`trap "echo got TERM" TERM; echo ready; while :; do sleep 1; done`))
	l.awaitOutput("ready")
	l.send(&msg.Stop{})
	l.awaitOutput("got TERM")
	l.stop(&msg.Stop{Now: true})
	if exited := await[*msg.Exited](l); exited.Status.Signal() != syscall.SIGKILL {
		t.Errorf("got %+v", exited)
	}
}

func TestWhatRanksLeaveRunningIsNamedAndEnded(t *testing.T) {
	l := startAgent(t, &msg.Welcome{Grace: time.Hour})
	l.launch(1, l.shellRanks(`sleep 600 &`))
	await[*msg.Exited](l)
	l.send(&msg.Stop{Finished: true, Delay: time.Millisecond})
	l.awaitNotice("ending what the ranks left running on n0")
	l.stop(&msg.Stop{Now: true})
}

func TestALostLinkEndsEverything(t *testing.T) {
	l := startAgent(t, &msg.Welcome{Batch: true, Grace: time.Hour})
	l.launch(2, l.shellRanks(`setsid sleep 600 & echo ready$rank; wait`))
	l.awaitOutput("ready0")
	l.awaitOutput("ready1")
	l.link.Close()
	l.expectNothingLeft()
}

func TestSignalsPassBothWays(t *testing.T) {
	l := startAgent(t, &msg.Welcome{})
	l.launch(1, l.shellRanks(pmiInit+`exec sleep 600`))
	await[*msg.Initialized](l)
	l.signals <- syscall.SIGXCPU
	if got := await[*msg.Signal](l); got.Signal != syscall.SIGXCPU {
		t.Errorf("got %+v", got)
	}
	l.send(&msg.Signal{Signal: syscall.SIGALRM})
	if exited := await[*msg.Exited](l); exited.Status.Signal() != syscall.SIGALRM {
		t.Errorf("got %+v", exited)
	}
}

func TestACheckpointAfterASchedulersTERM(t *testing.T) {
	l := startAgent(t, &msg.Welcome{Batch: true})
	launch := l.shellRanks(`trap 'trap "" TERM; read line; exit 3' TERM; echo ready; while :; do sleep 1; done`)
	launch.Input = idset.Of(0)
	l.launch(1, launch)
	l.awaitOutput("ready")
	proc.Descendants().Signal(syscall.SIGTERM)
	l.send(&msg.Stop{AwaitScheduler: true})
	await[*msg.Heartbeat](l) // More time passes than the grace period, which is 0.
	l.send(&msg.Input{Data: []byte("checkpoint written\n")})
	if exited := await[*msg.Exited](l); exited.Status.ExitStatus() != 3 {
		t.Errorf("got %+v", exited)
	}
	await[*msg.NoProcessesLeft](l)
	await[*msg.Done](l)
	l.expectNothingLeft()
}

func TestAProgramThatDiesBehindItsWrapper(t *testing.T) {
	l := startAgent(t, &msg.Welcome{})
	l.launch(1, l.shellRanks(`(`+pmiInit+`); sleep 600`))
	await[*msg.Vanished](l)
}

func TestNonsenseAtThePMIxPortCostsOneConnection(t *testing.T) {
	l := startAgent(t, &msg.Welcome{})
	l.launch(1, l.shellRanks(`echo "${PMIX_SERVER_URI3##*/} is the address"; exec sleep 600`))
	l.awaitOutput("is the address")
	conn, err := net.Dial("tcp", strings.Fields(l.output.String())[0])
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	_, _ = conn.Write([]byte("this is not a PMIx handshake"))
	l.awaitNotice("closed a PMIx connection on n0")
	if reply, _ := io.ReadAll(conn); len(reply) > 0 {
		t.Errorf("the reply is %q", reply)
	}
	l.stop(&msg.Stop{})
}

func TestALaunchWithAllItsRemarks(t *testing.T) {
	t.Setenv("HOME", t.TempDir())
	t.Setenv("XDG_CACHE_HOME", t.TempDir())
	machine, err := thishost.Machine()
	if err != nil {
		t.Fatal(err)
	}
	script := t.TempDir() + "/solver"
	if err := os.WriteFile(script, []byte(`echo "rank $OMPI_COMM_WORLD_RANK in $PWD"`), 0o755); err != nil {
		t.Fatal(err)
	}
	l := startAgent(t, &msg.Welcome{})
	l.launch(1, &msg.Launch{
		World:    jobinfo.World{Hosts: 2},
		Apps:     []jobinfo.App{{Argv: []string{script}, Dir: "/no/such/dir", Set: []string{"OMPI_COMM_WORLD_RANK=9"}}},
		Topology: machine, Claim: true, ReportBindings: true,
		Tune: true, Verbose: true,
	})
	l.awaitNotice("n0 has no directory /no/such/dir")
	l.awaitNotice("OMPI_COMM_WORLD_RANK is rankrun's to set")
	l.awaitNotice("ranks ")
	l.awaitNotice("rank 0 on n0 is bound to CPU")
	if loaded := await[*msg.Loaded](l); loaded.File.Path != script {
		t.Errorf("got %+v", loaded)
	}
	l.awaitOutput("rank 0 in " + os.Getenv("HOME"))
	await[*msg.Exited](l)
	if done := l.stop(&msg.Stop{Finished: true, ListClaims: true}); len(done.Claimed) > 0 {
		t.Errorf("cores %v are still claimed", done.Claimed)
	}
}

func TestAnswersCarryTheirQuestionsIDs(t *testing.T) {
	l := startAgent(t, &msg.Welcome{})
	l.launch(1, l.shellRanks(pmiInit+`exec sleep 600`))
	await[*msg.Initialized](l)
	ask := func(id int, question msg.Question) msg.Answer {
		question.Asking().ID = id
		l.send(question)
		answer := await[msg.Answer](l)
		if answer.Answering().ID != id {
			t.Errorf("question %d has the answer %+v", id, answer)
		}
		return answer
	}
	if surveyed := ask(1, &msg.Survey{}).(*msg.Surveyed); surveyed.Host.Name != "n0" {
		t.Errorf("got %+v", surveyed)
	}
	apps := []jobinfo.App{{Argv: []string{"./absent"}, Dir: t.TempDir()}}
	examined := ask(2, &msg.Examine{Apps: apps}).(*msg.Examined)
	if files := examined.Host.Files; len(files) != 1 || !strings.HasPrefix(files[0].Trouble, "there is no file") {
		t.Errorf("got %+v", files)
	}
	ask(3, &msg.TestPaths{})
	if !await[*msg.Activity](l).Unrecorded {
		t.Error("the rank is in MPI without a recorder, and that is not reported")
	}
}
