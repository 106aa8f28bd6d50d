package monitor

import (
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/rankrun/rankrun/internal/inspect/failure"
	"github.com/rankrun/rankrun/internal/inspect/record"
	"github.com/rankrun/rankrun/internal/launch/agent/rankenv"
	"github.com/rankrun/rankrun/internal/link/msg"
	"github.com/rankrun/rankrun/internal/model/jobinfo"
	"github.com/rankrun/rankrun/internal/system/scratch"
)

func firstRank() jobinfo.Proc { return jobinfo.Proc{World: jobinfo.FirstWorld} }

// newMonitor returns a Monitor whose first rank is the test's own process, and the messages that it sends.
func newMonitor() (*Monitor, *[]msg.Message) {
	var sent []msg.Message
	m := New("n0", nil, failure.NewTails(func(jobinfo.Proc) {}),
		func(message msg.Message) { sent = append(sent, message) })
	m.Started(firstRank(), os.Getpid(), 1)
	return m, &sent
}

func TestAPanicBecomesANotice(t *testing.T) {
	m, sent := newMonitor()
	m.watch = nil // Every use of it panics.
	m.Exited(firstRank(), 0, jobinfo.InMPI)
	if host := m.Survey(&msg.Survey{}, nil).Host; host.Name != "" {
		t.Errorf("the survey has returned %+v", host)
	}
	if _, ok := m.Sample(nil); ok {
		t.Error("the sample has succeeded")
	}
	if len(*sent) != 3 {
		t.Fatalf("got %d messages", len(*sent))
	}
	for _, message := range *sent {
		if notice, ok := message.(*msg.Notice); !ok || !strings.Contains(notice.Text, "the job goes on") {
			t.Errorf("got %+v", message)
		}
	}
}

func TestRanksAreLedToTheRecorder(t *testing.T) {
	space, err := scratch.Host{Shm: t.TempDir(), Temp: t.TempDir()}.Create("job-0")
	if err != nil {
		t.Fatal(err)
	}
	m, _ := newMonitor()
	m.InstallRecorder(jobinfo.Recorder{Image: []byte("the recorder's file")}, space)
	env := rankenv.Parse(m.RecorderEnv(firstRank()))
	m.Preload(env)
	if env[record.Variable] == "" || !strings.Contains(env["LD_PRELOAD"], "job-0") || env["ASAN_OPTIONS"] == "" {
		t.Errorf("the environment is %v", env)
	}
}

func TestAnUnrecordedRankIsReportedWhenBarriersAreAdded(t *testing.T) {
	m, sent := newMonitor()
	m.InstallRecorder(jobinfo.Recorder{WhyNone: "there is no compiler", SyncEvery: 1}, nil)
	if env := m.RecorderEnv(firstRank()); env != nil {
		t.Errorf("the environment is %v", env)
	}
	m.Sample(map[jobinfo.Proc]jobinfo.Stage{firstRank(): jobinfo.BeforeInit})
	activity, _ := m.Sample(map[jobinfo.Proc]jobinfo.Stage{firstRank(): jobinfo.InMPI})
	if !activity.Unrecorded || len(*sent) != 1 || (*sent)[0].(*msg.Unrecorded).Reason != "there is no compiler" {
		t.Errorf("got %+v and %+v", activity, *sent)
	}
}

func TestSurveysOfOwnAndForeignRanks(t *testing.T) {
	m, sent := newMonitor()
	release := m.LimitMemory()
	defer release()
	m.CancelSurveys()
	for _, foreign := range []string{"", "no such job"} {
		if host := m.Survey(&msg.Survey{Foreign: foreign}, nil).Host; host.Name != "n0" {
			t.Errorf("the survey of %q has returned %+v", foreign, host)
		}
	}
	m.DetachForeign()
	if len(*sent) > 0 {
		t.Errorf("got %+v", (*sent)[0])
	}
}

func TestAProcessWithoutMPIHasNoLibrary(t *testing.T) {
	m, sent := newMonitor()
	m.IdentifyLibrary(0, os.Getpid())
	if library := FindLibrary([]int{os.Getpid()}); library.Path != "" || len(*sent) > 0 {
		t.Errorf("got %+v and %+v", library, *sent)
	}
}

func TestAWrapperPassesOnASignalAsItsStatus(t *testing.T) {
	for status, want := range map[syscall.WaitStatus]bool{
		syscall.WaitStatus(syscall.SIGBUS):          true,
		syscall.WaitStatus(128+syscall.SIGBUS) << 8: true,
		syscall.WaitStatus(syscall.SIGBUS) << 8:     false,
		syscall.WaitStatus(syscall.SIGTERM):         false,
	} {
		if diedOf(status, syscall.SIGBUS) != want {
			t.Errorf("status %#x: want %v", status, want)
		}
	}
	if IsShmLow(0) {
		t.Error("shared memory is blamed for a success")
	}
}
