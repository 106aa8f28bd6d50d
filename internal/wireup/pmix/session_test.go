package pmix

import (
	"encoding/binary"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rankrun/rankrun/internal/link/msg"
	"github.com/rankrun/rankrun/internal/model/jobinfo"
)

func same[T any](t *testing.T, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("got %+v, want %+v", got, want)
	}
}

// inBoth runs test on a fresh job of four ranks, for each encoding.
func inBoth(t *testing.T, test func(*testing.T, *job, encoding)) {
	t.Run("v3", func(t *testing.T) { test(t, newJob(), fixed) })
	t.Run("v41", func(t *testing.T) { test(t, newJob(), varint) })
}

func TestEnv(t *testing.T) {
	got := newJob().servers[1].Env(jobinfo.Proc{World: 1, Rank: 3})
	for _, want := range strings.Fields(`PMIX_NAMESPACE=secret@1 PMIX_RANK=3 PMIX_HOSTNAME=n1
		PMIX_SERVER_URI21=secret@0.0;tcp4://127.0.0.1:1234
		PMIX_SERVER_URI41=secret@0.0;tcp4://127.0.0.1:1234 PMIX_SERVER_URI3=secret@0.0;tcp4://127.0.0.1:1234`) {
		if !slices.Contains(got, want) {
			t.Errorf("%q lacks %s", got, want)
		}
	}
}

func TestBadHandshakesAreRefused(t *testing.T) {
	const unknown = "not a rank of this job"
	for why, c := range map[string]struct {
		change func(*hello)
		want   string
	}{
		"wrong secret":         {func(h *hello) { h.name.namespace = "guess@1" }, unknown},
		"no secret":            {func(h *hello) { h.name.namespace = "1" }, unknown},
		"unknown world":        {func(h *hello) { h.name.namespace = "secret@3" }, unknown},
		"world of other hosts": {func(h *hello) { h.name.namespace = children }, unknown},
		"rank of another host": {func(h *hello) { h.name.rank = 3 }, unknown},
		"wildcard rank":        {func(h *hello) { h.name.rank = wildcard }, unknown},
		"a tool":               {func(h *hello) { h.kind = 1 }, unknown},
		"old encoding":         {func(h *hello) { h.encoding = "v20" }, `rank 0 speaks PMIx "4.2.1".*PMIx 2.1 to 6`},
		"described buffers":    {func(h *hello) { h.buffers = 2 }, "PMIX_BFROP_BUFFER_TYPE"},
		"rank that is in":      {func(h *hello) { h.name.rank = 1 }, "connected already"},
	} {
		t.Run(why, func(t *testing.T) {
			j := newJob()
			h := helloOf(varint, 0)
			in, refused := j.start(t, varint, 1), j.dial(t, 0)
			c.change(&h)
			err := refused.Feed(h.bytes())
			_, known := refused.Proc()
			if err == nil || known || !regexp.MustCompile(c.want).MatchString(err.Error()) {
				t.Errorf("got %v, want %q", err, c.want)
			}
			refused.waits()
			if refused.Close() || !in.Connected(in.proc) {
				t.Error("the refused connection's end counted as a rank's")
			}
		})
	}
}

func TestSizeLimitsApplyToTheHeaderAlone(t *testing.T) {
	for over := range 2 {
		j := newJob()
		err := j.dial(t, 0).Feed(header(binary.NativeEndian, 0, maxHandshake+over))
		if (err != nil) != (over > 0) {
			t.Errorf("a handshake %d over the limit gave %v", over, err)
		}
		err = j.start(t, varint, 0).Feed(header(binary.BigEndian, 0, maxRequest+over))
		if (err != nil) != (over > 0) {
			t.Errorf("a request %d over the limit gave %v", over, err)
		}
	}
}

func TestNestingIsLimited(t *testing.T) {
	inBoth(t, func(t *testing.T, j *job, enc encoding) {
		nested := on("core")
		for range maxDepth {
			nested = setting("shell", typeInfo, nested)
		}
		c := j.start(t, enc, 0)
		c.send(publish(nested, nested)).gets(statusOK) // siblings do not add up
		err := c.Feed(publish(setting("shell", typeInfo, nested)).frame(enc, 0))
		if err == nil || !strings.Contains(err.Error(), "deep") {
			t.Errorf("one level too many gave %v", err)
		}
	})
}

func TestMalformedRequestsDoNothing(t *testing.T) {
	inBoth(t, func(t *testing.T, _ *job, enc encoding) {
		requests := map[string]part{
			"empty":       all(),
			"wrong count": func(e *encoder) { e.item(2).raw(cmdFinalize) },
			"huge list":   command(cmdFence, func(e *encoder) { e.item(1).size(1 << 60) }),
			"huge array":  publish(setting("a", typeArray, func(e *encoder) { e.typ(typeUndefined).size(1 << 60) })),
			"minus size":  command(cmdGet, func(e *encoder) { e.item(1).int32(-1) }),
		}
		for name, request := range map[string]part{
			"abort":     abort(1),
			"commit":    commit("a", "b"),
			"get":       get(3, "addr"),
			"fence":     fence(parentRank(0)),
			"publish":   publish(is("a", "b")),
			"lookup":    lookup("a"),
			"unpublish": command(cmdUnpublish, word(0), keysOf("a")),
			"spawn":     spawn(1, on("a"), on("b")),
			"log":       logLine(is("pmix.log.stderr", "a")),
			"clean-up":  command(cmdJobControl, listOf(), listOf(is("pmix.reg.cleanup", "/a"), on("b"))),
		} {
			data := request.encode(enc)
			requests["short "+name] = func(e *encoder) { e.raw(data[:len(data)-1]...) }
		}
		for name, request := range requests {
			j := newJob()
			c := j.start(t, enc, 0)
			j.received = nil
			err := c.Feed(request.frame(enc, 0))
			local, _ := c.Store.Committed(c.proc)
			effects := len(c.replies) + len(j.received) + len(j.logged) + len(j.removed) + len(local)
			if err == nil || effects > 0 {
				t.Errorf("%s: got %v and %d effects", name, err, effects)
			}
		}
	})
}

func TestPlainAnswers(t *testing.T) {
	inBoth(t, func(t *testing.T, j *job, enc encoding) {
		c := j.start(t, enc, 0)
		for name, test := range map[string]struct {
			request part
			want    status
		}{
			"unknown command":      {command(200), statusNotSupported},
			"unknown type":         {publish(setting("a", 999, all())), statusNotSupported},
			"events":               {command(cmdRegisterEvents), statusOK},
			"get past the world":   {get(4, "addr"), statusNotFound},
			"get of a job key":     {get(wildcard, "pmix.nmap"), statusNotFound},
			"get of another job":   {command(cmdGet, text("other@1"), word(0), listOf()), statusNotFound},
			"fence of nobody":      {fence(), statusBadParameter},
			"fence of others":      {fence(parentRank(1)), statusBadParameter},
			"fence past the world": {fence(parentRank(0), parentRank(4)), statusBadParameter},
			"fence of another job": {fence(parentRank(0), whole("other@1")), statusBadParameter},
			"spawn of nothing":     {command(cmdSpawn, listOf(), listOf()), statusBadParameter},
			"spawn of no ranks":    {spawn(0, on("a"), on("b")), statusBadParameter},
			"spawn with no room":   {spawn(2, on("a"), on("b")), statusCannotLaunch},
			"log to elsewhere":     {logLine(is("pmix.log.syslog", "a")), statusNotSupported},
			"kill request": {
				command(cmdJobControl, listOf(), listOf(on("pmix.jctrl.kill"))), statusNotSupported,
			},
		} {
			t.Run(name, func(t *testing.T) {
				c.t = t
				c.send(command(cmdDeregisterEvents)).waits()
				c.send(test.request).gets(test.want)
			})
		}
	})
}

func TestGetIsHeldUntilCommit(t *testing.T) {
	inBoth(t, func(t *testing.T, j *job, enc encoding) {
		asker := j.start(t, enc, 0)
		for rank, want := range map[int]string{1: "1 on n0 nodeid=0", 3: "3 on n1 nodeid=1"} {
			target := j.start(t, enc, rank)
			asker.send(get(uint32(rank), "addr", on("pmix.immediate"))).getsPeers(want)
			asker.send(get(uint32(rank), "pmix.hname")).getsPeers(want)
			asker.send(get(uint32(rank), "addr")).waits()
			target.send(commit("1", "3")).gets(statusOK)
			asker.getsPeers(fmt.Sprint(want, " addr=", rank))
		}
	})
}

func TestTheFirstLocalPeerBringsTheOthers(t *testing.T) {
	inBoth(t, func(t *testing.T, j *job, enc encoding) {
		var c *client
		for rank := range 3 {
			c = j.start(t, enc, rank)
			c.send(commit(fmt.Sprint("local", rank), "remote")).gets(statusOK)
		}
		c.send(get(1, "addr")).getsPeers("1 on n0 nodeid=0 addr=local1", "0 on n0 nodeid=0 addr=local0")
		c.send(get(1, "addr")).getsPeers("1 on n0 nodeid=0 addr=local1")
	})
}

func TestDataInAnotherEncodingIsWithheld(t *testing.T) {
	j := newJob()
	old, recent := j.start(t, fixed, 3), j.start(t, varint, 0)
	old.send(commit("local", "remote")).gets(statusOK)
	old.send(publish(is("port", "p"))).gets(statusOK)
	recent.send(get(3, "addr")).getsPeers("3 on n1 nodeid=1")
	recent.send(lookup("port")).gets(statusNotFound)
}

func TestACollectingFenceSavesTheFetch(t *testing.T) {
	inBoth(t, func(t *testing.T, j *job, enc encoding) {
		ranks := []*client{j.start(t, enc, 0), j.start(t, enc, 1), j.start(t, enc, 2), j.start(t, enc, 3)}
		for _, c := range ranks {
			ranks[0].waits()
			c.send(commit("local", "remote")).gets(statusOK)
			members := listOf(whole(parents))
			if c == ranks[1] { // another spelling of the same fence
				members = listOf(parentRank(3), parentRank(1), parentRank(0), parentRank(2))
			}
			c.send(command(cmdFence, members, listOf(on("pmix.collect"))))
		}
		for _, c := range ranks {
			c.gets(statusOK)
		}
		j.received = nil
		ranks[0].send(get(3, "addr")).getsPeers("3 on n1 nodeid=1 addr=remote")
		same(t, j.received, nil)
	})
}

func TestNames(t *testing.T) {
	inBoth(t, func(t *testing.T, j *job, enc encoding) {
		owner, seeker := j.start(t, enc, 3), j.start(t, enc, 0)
		seeker.send(lookup("port")).gets(statusNotFound)
		seeker.send(lookup("port", on("pmix.wait"), setting("pmix.timeout", typeInt, cInt(5))))
		j.coordinator.AnswerLookups(time.Time{}.Add(4 * time.Second))
		seeker.waits()
		j.coordinator.AnswerLookups(time.Time{}.Add(5 * time.Second))
		seeker.gets(statusTimeout)

		seeker.send(lookup("port", on("pmix.wait"))).waits()
		owner.send(publish(is("port", "p"), on("pmix.range"))).gets(statusOK)
		d := seeker.gets(statusOK)
		found := list(d, func() string { return fmt.Sprint(d.name(), d.string(), "=", d.value().text) })
		same(t, found, []string{"{secret@1 3}port=p"})
		seeker.send(lookup("pmix.range")).gets(statusNotFound)
		seeker.send(publish(is("port", "q"))).gets(statusDuplicate)
		owner.send(command(cmdUnpublish, word(1000), keysOf())).gets(statusOK)
		seeker.send(lookup("port")).gets(statusNotFound)

		untilFirstRead := setting("pmix.persist", typePersist, func(e *encoder) { e.raw(1) })
		owner.send(publish(is("once", "p"), untilFirstRead)).gets(statusOK)
		seeker.send(lookup("once")).gets(statusOK)
		seeker.send(lookup("once")).gets(statusNotFound)
	})
}

func TestCleanUpAndLogReachTheAgent(t *testing.T) {
	inBoth(t, func(t *testing.T, j *job, enc encoding) {
		c := j.start(t, enc, 0)
		for _, directive := range []part{
			is("pmix.reg.cleanup", "/a,/b"), is("pmix.reg.cleanupdir", "/c"), is("pmix.clnup.ignore", "/d"),
		} {
			request := command(cmdJobControl, listOf(whole(parents)), listOf(directive, on("pmix.clnup.recurse")))
			d := c.send(request).gets(statusOK)
			same(t, d.data, listOf().encode(enc))
		}
		c.send(logLine(is("pmix.log.stderr", "help"))).gets(statusOK)
		same(t, j.removed, []string{"/a", "/b", "/c"})
		same(t, j.logged, []string{"help"})
	})
}

func TestEndings(t *testing.T) {
	inBoth(t, func(t *testing.T, j *job, enc encoding) {
		c := j.start(t, enc, 0)
		c.send(command(cmdFinalize)).gets(statusOK)
		same(t, c.Store.Stage(c.proc), jobinfo.Finalized)

		next := j.start(t, enc, 0) // a wrapper's next program may be in before the old socket closes
		same(t, c.Close(), false)
		next.send(abort(-42)).waits()
		same[msg.Message](t, j.received[len(j.received)-1], &msg.Abort{Proc: c.proc, Code: -42})
		same(t, next.Close(), true)
	})
}

func TestSpawnAndConnect(t *testing.T) {
	inBoth(t, func(t *testing.T, j *job, enc encoding) {
		const childWorld = "job.size=1 max.size=5 univ.size=5 num.nodes=1 job.napps=1 " +
			"nlist=n1 anlmap=(vector,(0,1,1)) " +
			"node.arr:pmix.hname=n1 node.arr:pmix.nodeid=1 node.arr:pmix.lpeers=0 node.arr:pmix.local.size=1 " +
			"node.arr:pmix.lldr=0 pblob=0{hname=n1 nodeid=1}"
		parent := j.start(t, enc, 0)
		variable := setting("pmix.envar.set", typeEnvar, func(e *encoder) { e.string("B").string("2").raw(':') })
		for _, test := range []struct {
			common, own part
			want        jobinfo.SpawnApp
		}{
			{is("pmix.wdir", "/all"), is("pmix.wdir", "/own"),
				jobinfo.SpawnApp{Env: []string{"A=1"}, Dir: "/own"}},
			{variable, is("pmix.host", "n1"),
				jobinfo.SpawnApp{Env: []string{"A=1", "B=2"}, Dir: "/home", Hosts: "n1"}},
			{on("pmix.mapby"), on("pmix.spawned"),
				jobinfo.SpawnApp{Env: []string{"A=1"}, Dir: "/home", Ignored: []string{"pmix.mapby"}}},
		} {
			d := parent.send(spawn(1, test.common, test.own)).gets(statusOK)
			same(t, d.item(1).string()+" "+pairs(d), children+" "+childWorld)
			test.want.Argv = []string{"/bin/child", "arg"}
			test.want.Count = 1
			same(t, j.received[len(j.received)-1].(*msg.Spawn).Apps, []jobinfo.SpawnApp{test.want})
		}

		h := helloOf(enc, 0)
		h.name.namespace = children
		child := j.dial(t, 1).greet(h)
		both := listOf(parentRank(0), whole(children))
		parent.send(command(cmdConnect, both)).waits()
		child.send(command(cmdConnect, both)).gets(statusOK)
		d := &decoder{data: parent.gets(statusOK).item(1).bytes(), enc: enc}
		same(t, d.item(1).string()+" "+pairs(d), children+" "+childWorld)
		parent.send(command(cmdDisconnect, both)).waits()
		child.send(command(cmdDisconnect, both)).gets(statusOK)
		parent.gets(statusOK)
	})
}

func TestGroupReplySuitsTheClientsVersion(t *testing.T) {
	members := listOf(parentRank(3), parentRank(0))
	context := func(e *encoder) { e.item(1).size(1) }
	for version, want := range map[string]part{
		"4.2.2": context,
		"5.0.8": all(members, context),
		"6.1.0": all(members, func(e *encoder) { e.item(1).raw(1) }, context, listOf()),
	} {
		t.Run(version, func(t *testing.T) {
			j := newJob()
			h := helloOf(varint, 0)
			h.version = version
			c, peer := j.dial(t, 0).greet(h), j.start(t, varint, 3)
			peer.send(commit("local", "remote")).gets(statusOK)
			shared := arrayOf("pmix.grp.info", setting("cid", typeInt, cInt(7)))
			construct := command(cmdGroupConstruct, text("g"), members, listOf(shared))
			c.send(construct).waits()
			peer.send(construct).gets(statusOK)
			same(t, c.gets(statusOK).data, want.encode(varint))
			c.send(get(3, "cid")).getsPeers("3 on n1 nodeid=1 addr=remote qual.val:cid=7 qual.val:pmix.grp.ctxid=1")

			c.send(command(cmdGroupDestruct, text("g"), members)).waits()
			peer.send(command(cmdGroupDestruct, text("g"), members)).gets(statusOK)
			c.gets(statusOK)
		})
	}
}

// everyCommand returns requests that rank 0 can make alone. All but the last two are answered.
func everyCommand() []part {
	self := listOf(parentRank(0))
	return []part{
		command(cmdJobInfo), command(cmdRegisterEvents), command(cmdNotify), commit("local", "remote"),
		command(cmdFence, self, listOf(on("pmix.collect"))), get(0, "addr"), get(3, "addr", on("pmix.immediate")),
		publish(is("port", "p")), lookup("port", on("pmix.wait"), setting("pmix.timeout", typeInt, cInt(5))),
		command(cmdUnpublish, word(1000), keysOf("port")), spawn(1, is("pmix.host", "n1"), is("pmix.wdir", "/")),
		command(cmdConnect, self), command(cmdDisconnect, self), logLine(is("pmix.log.stderr", "help")),
		command(cmdJobControl, self, listOf(is("pmix.reg.cleanup", "/a,/b"))),
		command(cmdGroupConstruct, text("g"), self, listOf(arrayOf("pmix.grp.info", is("cid", "7")))),
		command(cmdGroupDestruct, text("g"), self), command(cmdFinalize), command(cmdDeregisterEvents), abort(1),
	}
}

func stream(enc encoding, requests ...part) []byte {
	data := helloOf(enc, 0).bytes()
	for tag, request := range requests {
		data = append(data, request.frame(enc, tag)...)
	}
	return data
}

func TestRequestsMaySplitAnywhere(t *testing.T) {
	inBoth(t, func(t *testing.T, _ *job, enc encoding) {
		replies := func(parts ...[]byte) [][]byte {
			c := newJob().dial(t, 0)
			for _, part := range parts {
				buffer := slices.Clone(part)
				if err := c.Feed(buffer); err != nil {
					t.Fatalf("split at %d: %v", len(parts[0]), err)
				}
				clear(buffer) // the agent reuses its buffer
			}
			return c.replies
		}
		data := stream(enc, everyCommand()...)
		want := replies(data)
		same(t, len(want), 1+len(everyCommand())-2)
		same(t, replies(slices.Collect(slices.Chunk(data, 1))...), want)
		for at := range data {
			same(t, replies(data[:at], data[at:]), want)
		}
	})
}

// FuzzSession checks that whatever one connection writes, the other ranks are
// still served. Few mutations of a stream keep its headers right, so a request's
// body is a separate input, which is framed here.
func FuzzSession(f *testing.F) {
	for _, enc := range []encoding{fixed, varint} {
		f.Add(stream(enc, everyCommand()...), []byte{})
		for _, request := range append(everyCommand(), get(1, "addr"), fence(whole(parents), whole(children))) {
			f.Add(stream(enc, command(cmdJobInfo)), request.encode(enc))
		}
	}
	f.Fuzz(func(t *testing.T, start, body []byte) {
		j := newJob()
		healthy, peer, fuzzed := j.start(t, varint, 1), j.start(t, varint, 3), j.dial(t, 0)
		if fuzzed.Feed(start) == nil {
			// An error costs only that connection.
			_ = fuzzed.Feed(append(header(binary.BigEndian, 0, len(body)), body...))
		}
		for i, reply := range fuzzed.replies {
			if i > 0 && int(binary.BigEndian.Uint32(reply[sizeOffset:])) != len(reply)-headerSize {
				t.Fatalf("the reply %x has a wrong length", reply)
			}
		}
		fuzzed.Close()

		healthy.send(get(3, "addr")).waits()
		peer.send(commit("local", "remote")).gets(statusOK)
		healthy.getsPeers("3 on n1 nodeid=1 addr=remote")
		healthy.send(commit("local", "remote")).gets(statusOK)
		pair := fence(parentRank(1), parentRank(3))
		healthy.send(pair).waits()
		peer.send(pair).gets(statusOK)
		healthy.gets(statusOK)
		healthy.send(command(cmdFinalize)).gets(statusOK)
		same(t, healthy.Store.Stage(healthy.proc), jobinfo.Finalized)
	})
}
