package pmi

import (
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rankrun/rankrun/internal/link/msg"
	"github.com/rankrun/rankrun/internal/model/jobinfo"
	"github.com/rankrun/rankrun/internal/wireup/kvs"
)

const (
	hello    = "cmd=init pmi_version=1 pmi_subversion=1\n"
	welcome  = "cmd=response_to_init pmi_version=1 pmi_subversion=1 rc=0\n"
	notFound = "cmd=get_result rc=-1 msg=key_not_found value=unknown\n"
)

// A host has both ranks of a world, and a launcher that answers at once.
type host struct {
	store    *kvs.Store
	received []msg.Message
}

// together is the layout of a host's world.
func together() []jobinfo.Block { return []jobinfo.Block{{Count: 1, Each: 2}} }

// newHost returns a host whose launcher refuses to spawn more than two ranks of a program.
func newHost(blocks []jobinfo.Block) *host {
	h := &host{}
	coordinator := kvs.NewCoordinator(func(m msg.Message, _ ...int) { h.store.Handle(m) }, nil)
	h.store = kvs.NewStore(0, "n0", func(m msg.Message) {
		h.received = append(h.received, m)
		coordinator.Handle(0, m, time.Time{})
		if spawn, ok := m.(*msg.Spawn); ok {
			reply := &msg.Reply{Request: spawn.Request, World: 2}
			if spawn.Apps[0].Count > 2 {
				reply.Result = msg.Refused
			}
			h.store.Handle(reply)
		}
	})
	h.store.Add(&msg.Launch{
		World: jobinfo.World{ID: 1, Size: 2, Universe: 8, Layout: jobinfo.Layout{Blocks: blocks}},
		Ranks: []jobinfo.Assignment{{Rank: 0}, {Rank: 1, App: 3}},
	})
	return h
}

type client struct {
	*Session
	replies, notices string
}

func (h *host) client(rank int) *client {
	c := &client{}
	c.Session = NewSession(Config{
		Store: h.store, Proc: jobinfo.Proc{World: 1, Rank: rank}, Space: "kvs_1",
		Send:   func(data []byte) { c.replies += string(data) },
		Notify: func(text string) { c.notices += text },
	})
	return c
}

// exchange sends request, and checks all that has come since the last call.
func (c *client) exchange(t *testing.T, request, want string) {
	t.Helper()
	if err := c.Feed([]byte(request)); err != nil || c.replies != want {
		t.Fatalf("%.200q gave %q, %v; want %q", request, c.replies, err, want)
	}
	c.replies = ""
}

func spawnBlock(number string) string {
	return "mcmd=spawn\nnprocs=1\nexecname=./a b\ntotspawns=2\nspawnssofar=" + number +
		"\nargcnt=1\narg1=cmd=abort\nendcmd\n"
}

// conversation returns rank 1's requests, each with its reply, and both as streams.
func conversation() (steps [][2]string, requests, replies string) {
	steps = [][2]string{
		{hello, welcome},
		{"cmd=get_maxes\n", "cmd=maxes rc=0 kvsname_max=256 keylen_max=64 vallen_max=1024\n"},
		{"cmd=get_appnum\n", "cmd=appnum rc=0 appnum=3\n"},
		{" cmd=get_my_kvsname  \n", "cmd=my_kvsname rc=0 kvsname=kvs_1\n"},
		{"cmd=get_universe_size\n", "cmd=universe_size rc=0 size=8\n"},
		{"cmd=get kvsname=kvs_1 key=PMI_process_mapping\n",
			"cmd=get_result rc=0 msg=success value=(vector,(0,1,2))\n"},
		{"cmd=get kvsname=kvs_1 key=k\n", "cmd=get_result rc=-1 msg=key_not_found value=unknown\n"},
		{"cmd=put kvsname=kvs_1 key=k value=a b key=c\n", "cmd=put_result rc=0 msg=success\n"},
		{"cmd=get kvsname=kvs_1 key=k\n", "cmd=get_result rc=0 msg=success value=a b key=c\n"},
		{"cmd=publish_name service=s port=tag#0$\n", "cmd=publish_result rc=0 msg=success\n"},
		{"cmd=publish_name service=s port=other\n", "cmd=publish_result rc=1 msg=service_exists\n"},
		{"cmd=lookup_name service=s\n", "cmd=lookup_result rc=0 msg=success port=tag#0$\n"},
		{"cmd=unpublish_name service=s\n", "cmd=unpublish_result rc=0 msg=success\n"},
		{"cmd=lookup_name service=s\n", "cmd=lookup_result rc=1 msg=service_not_found\n"},
		{spawnBlock("1"), ""},
		{spawnBlock("2"), "cmd=spawn_result rc=0\n"},
		{"cmd=finalize\n", "cmd=finalize_ack rc=0\n"},
		{hello, welcome}, // a wrapper's next program inherits the same socket
	}
	for _, step := range steps {
		requests += step[0]
		replies += step[1]
	}
	return steps, requests, replies
}

func TestConversation(t *testing.T) {
	h := newHost(together())
	c := h.client(1)
	steps, _, _ := conversation()
	for _, step := range steps {
		c.exchange(t, step[0], step[1])
		want := jobinfo.InMPI
		if step[0] == "cmd=finalize\n" {
			want = jobinfo.Finalized
		}
		if got := h.store.Stage(c.Proc); got != want {
			t.Errorf("the stage after %q is %v", step[0], got)
		}
	}
}

func TestRequestsMaySplitAnywhere(t *testing.T) {
	_, requests, replies := conversation()
	splits := [][]string{strings.Split(requests, "")}
	for at := range requests {
		splits = append(splits, []string{requests[:at], requests[at:]})
	}
	for _, parts := range splits {
		c := newHost(together()).client(1)
		for _, part := range parts {
			if err := c.Feed([]byte(part)); err != nil {
				t.Fatalf("split after %q: %v", parts[0], err)
			}
		}
		if c.replies != replies {
			t.Fatalf("split after %q: got %q", parts[0], c.replies)
		}
	}
}

func TestBarrierWaitsForTheWorld(t *testing.T) {
	h := newHost(nil)
	a, b := h.client(0), h.client(1)
	a.exchange(t, hello+"cmd=barrier_in\n", welcome)
	b.exchange(t, hello+"cmd=barrier_in\n", welcome+"cmd=barrier_out rc=0\n")
	a.exchange(t, "", "cmd=barrier_out rc=0\n")
}

func TestAnEmptyMappingIsNotFound(t *testing.T) {
	newHost(nil).client(0).exchange(t, hello+"cmd=get key=PMI_process_mapping\n", welcome+notFound)
}

// MPICH 3.4 to 4.1 read at most 673 bytes of a value.
func TestAMappingThatAClientWouldCutIsWithheld(t *testing.T) {
	for each, isOffered := range map[int]bool{10: true, 100: false} {
		blocks := append(slices.Repeat(together(), 82), jobinfo.Block{Count: 1, Each: each})
		vector := jobinfo.Layout{Blocks: blocks}.Vector(1000)
		if isOffered != (len(vector) == 673) || len(vector) > 674 {
			t.Fatalf("the test's mapping has %d bytes", len(vector))
		}
		want := notFound
		if isOffered {
			want = "cmd=get_result rc=0 msg=success value=" + vector + "\n"
		}
		newHost(blocks).client(0).exchange(t, hello+"cmd=get key=PMI_process_mapping\n", welcome+want)
	}
}

func TestOnlyAPlainTopologyPathIsOffered(t *testing.T) {
	for path, want := range map[string]string{
		"/cache/a.xml":    "cmd=get_result rc=0 msg=success value=/cache/a.xml\n",
		"/my cache/a.xml": notFound,
		"":                notFound,
	} {
		c := newHost(nil).client(0)
		c.Topology = path
		c.exchange(t, hello+"cmd=get key=PMI_hwloc_xmlfile\n", welcome+want)
	}
}

func TestAbortIsPassedOnWithNoReply(t *testing.T) {
	for _, request := range []string{
		"cmd=abort exitcode=-3\n",
		"cmd=abort exitcode=-3 message=two words\nand a second line\n",
	} {
		h := newHost(nil)
		c := h.client(1)
		c.exchange(t, request, "")
		if want := []msg.Message{&msg.Abort{Proc: c.Proc, Code: -3}}; !reflect.DeepEqual(h.received, want) {
			t.Errorf("after %q the launcher received %#v", request, h.received)
		}
	}
}

func TestOtherVersionsAreRefusedWithAdvice(t *testing.T) {
	h := newHost(nil)
	c := h.client(0)
	c.exchange(t, "cmd=init pmi_version=2 pmi_subversion=0\n",
		"cmd=response_to_init pmi_version=1 pmi_subversion=1 rc=-1\n")
	if !strings.Contains(c.notices, "MPIR_CVAR_PMI_VERSION") || h.store.Stage(c.Proc) != jobinfo.BeforeInit {
		t.Errorf("got the notice %q and the stage %v", c.notices, h.store.Stage(c.Proc))
	}
}

func TestBadRequestsEndTheSession(t *testing.T) {
	for _, c := range []struct{ request, want string }{
		{"cmd=get_maxes\n", "before init"},
		{hello + "cmd=finalize\ncmd=get_maxes\n", "before init"},
		{hello + "cmd=dance\n", "not a PMI-1 command"},
		{hello + "hello\n", "not a PMI request"},
		{hello + "cmd=get stray key=k\n", "not a PMI request"},
		{hello + "cmd=abort exitcode=x\n", "not an exit code"},
		{strings.Repeat("x", maxLine+1) + "\n", "longer than"},
		{strings.Repeat("x", maxLine) + "\n", "not a PMI request"},
	} {
		err := newHost(nil).client(0).Feed([]byte(c.request))
		if err == nil || !strings.Contains(err.Error(), c.want) || len(err.Error()) > 200 {
			t.Errorf("%.80q gave %.300v, want a short error with %q", c.request, err, c.want)
		}
	}
}

func TestALongLineIsRefusedBeforeItEnds(t *testing.T) {
	c := newHost(nil).client(0)
	c.exchange(t, strings.Repeat("x", maxLine), "")
	if c.Feed([]byte("x")) == nil {
		t.Error("a byte over the limit was taken")
	}
}

func TestEnv(t *testing.T) {
	got := Env(5, jobinfo.World{Size: 8}, jobinfo.Assignment{Rank: 6, LocalRank: 2}, 4)
	for _, want := range []string{
		"PMI_FD=5", "PMI_RANK=6", "PMI_SIZE=8", "MPI_LOCALRANKID=2", "MPI_LOCALNRANKS=4", "MPIR_CVAR_PMI_VERSION=1",
	} {
		if !slices.Contains(got, want) {
			t.Errorf("%q lacks %s", got, want)
		}
	}
}

// FuzzSession checks that whatever rank 0 writes, rank 1 is still served.
func FuzzSession(f *testing.F) {
	steps, requests, _ := conversation()
	f.Add([]byte(requests))
	for _, step := range steps {
		f.Add([]byte(hello + step[0]))
	}
	f.Add([]byte(hello + "cmd=barrier_in\ncmd=barrier_in\ncmd=abort exitcode=1 message=a b\n"))
	f.Fuzz(func(t *testing.T, data []byte) {
		h := newHost(together())
		healthy, fuzzed := h.client(1), h.client(0)
		healthy.exchange(t, hello, welcome)
		_ = fuzzed.Feed(data) // an error costs that connection only
		for line := range strings.Lines(fuzzed.replies) {
			if _, err := parse(line); err != nil || !strings.HasPrefix(line, "cmd=") || !strings.HasSuffix(line, "\n") {
				t.Fatalf("%q is no reply", line)
			}
		}

		const key = "healthy-rank"
		if strings.Contains(string(data), key) {
			return // names are shared, so any rank may take this one first
		}
		healthy.exchange(t, "cmd=get_appnum\n", "cmd=appnum rc=0 appnum=3\n")
		healthy.exchange(t, "cmd=put key="+key+" value=v\n", "cmd=put_result rc=0 msg=success\n")
		healthy.exchange(t, "cmd=get key="+key+"\n", "cmd=get_result rc=0 msg=success value=v\n")
		healthy.exchange(t, "cmd=publish_name service="+key+" port=p\n", "cmd=publish_result rc=0 msg=success\n")
		healthy.exchange(t, "cmd=lookup_name service="+key+"\n", "cmd=lookup_result rc=0 msg=success port=p\n")
		healthy.exchange(t, "cmd=finalize\n", "cmd=finalize_ack rc=0\n")
	})
}
