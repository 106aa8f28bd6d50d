package agent

import (
	"os"
	"strings"
	"testing"

	"github.com/rankrun/rankrun/internal/link/msg"
	"github.com/rankrun/rankrun/internal/link/tree"
)

// An agent that has no Watch panics wherever it watches.
func TestFaultInWatchingSparesTheJob(t *testing.T) {
	in, out, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	a := &agent{link: tree.NewLink(in, out)}
	defer a.link.Close()
	a.setup.Store(&recorderSetup{})
	expectNotice := func() {
		t.Helper()
		m, _ := a.link.Receive()
		if notice, ok := m.(*msg.Notice); !ok || !strings.Contains(notice.Text, "the job goes on") {
			t.Fatalf("got %+v", m)
		}
	}
	a.closeRecord(&msg.Exited{})
	expectNotice()
	a.survey(&msg.Survey{QuestionHeader: msg.QuestionHeader{ID: 7}})
	expectNotice()
	m, _ := a.link.Receive()
	if answer, ok := m.(*msg.Surveyed); !ok || answer.ID != 7 {
		t.Errorf("the survey's answer is %+v", m)
	}
}
