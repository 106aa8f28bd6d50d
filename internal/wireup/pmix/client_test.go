package pmix

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rankrun/rankrun/internal/link/msg"
	"github.com/rankrun/rankrun/internal/model/jobinfo"
	"github.com/rankrun/rankrun/internal/wireup/kvs"
)

const (
	parents  = "secret@1" // ranks 0 to 2 on host n0, rank 3 on n1
	children = "secret@2" // one rank, on n1
)

// A job is two hosts and a coordinator, whose messages arrive at once.
type job struct {
	servers         []*Server
	coordinator     *kvs.Coordinator
	received        []msg.Message
	logged, removed []string
}

func newJob() *job {
	const size = 4
	j := &job{}
	j.coordinator = kvs.NewCoordinator(func(m msg.Message, hosts ...int) {
		for _, host := range hosts {
			j.servers[host].Store.Handle(m)
		}
	}, func(proc jobinfo.Proc) (int, bool) { return hostOf(proc), proc.Rank >= 0 })
	parentWorld := jobinfo.World{ID: 1, Size: size, Universe: size + 1, Hosts: 2, AppSizes: []int{1, size - 1}}
	childWorld := jobinfo.World{ID: 2, Size: 1, Universe: size + 1, Hosts: 1, AppSizes: []int{1}}
	hostname := func(host int) string { return fmt.Sprint("n", host) }
	parentWorld.Layout = jobinfo.NewLayout([]int{0, 0, 0, 1}, hostname)
	childWorld.Layout = jobinfo.NewLayout([]int{1}, hostname)
	apps := []jobinfo.App{{Argv: []string{"sea"}}, {Argv: []string{"air", "-v"}}}
	for host, assignments := range [][]jobinfo.Assignment{
		{{Rank: 0}, {Rank: 1, App: 1, LocalRank: 1, NodeRank: 5}, {Rank: 2, LocalRank: 2}},
		{{Rank: 3}},
	} {
		store := kvs.NewStore(host, hostname(host), func(m msg.Message) { j.receive(host, m) })
		store.Add(&msg.Launch{World: parentWorld, Apps: apps, Ranks: assignments, HostID: host})
		store.Add(&msg.Launch{World: childWorld, Apps: apps, Ranks: make([]jobinfo.Assignment, host), HostID: host})
		j.servers = append(j.servers, NewServer(Config{
			Store: store, NamespacePrefix: "secret", Port: 1234, TempDir: func() string { return "/scratch" },
			Topology:    func() string { return "" },
			Log:         func(text string) { j.logged = append(j.logged, text) },
			RemoveAtEnd: func(path string) { j.removed = append(j.removed, path) },
		}))
	}
	return j
}

func hostOf(proc jobinfo.Proc) int {
	if proc.World == 1 && proc.Rank < 3 {
		return 0
	}
	return 1
}

func (j *job) receive(host int, m msg.Message) {
	j.received = append(j.received, m)
	j.coordinator.Handle(host, m, time.Time{})
	if spawn, ok := m.(*msg.Spawn); ok {
		reply := &msg.Reply{Request: spawn.Request, World: 2}
		if spawn.Apps[0].Count > 1 {
			reply = &msg.Reply{Request: spawn.Request, Result: msg.Refused}
		}
		j.servers[host].Store.Handle(reply)
	}
}

// A hello is a handshake.
type hello struct {
	kind              byte
	name              procName
	version, encoding string
	buffers           byte
}

func helloOf(enc encoding, rank int) hello {
	h := hello{name: procName{parents, uint32(rank)}, version: "4.2.1", encoding: "v41", buffers: 1}
	if enc == fixed {
		h.version, h.encoding = "3.2.5", "v3"
	}
	return h
}

func (h hello) bytes() []byte {
	body := fmt.Appendf(nil, "native\x00\x00\x00\x00\x08uid.gid.%c%s\x00", h.kind, h.name.namespace)
	body = binary.BigEndian.AppendUint32(body, h.name.rank)
	body = fmt.Appendf(body, "%s\x00%s\x00%chash\x00", h.version, h.encoding, h.buffers)
	return append(header(binary.NativeEndian, 0, len(body)), body...)
}

func header(order binary.ByteOrder, tag, size int) []byte {
	data := make([]byte, headerSize)
	binary.BigEndian.PutUint32(data[tagOffset:], uint32(tag))
	order.PutUint32(data[sizeOffset:], uint32(size))
	return data
}

// A part writes a piece of a request.
type part func(*encoder)

func all(parts ...part) part {
	return func(e *encoder) {
		for _, write := range parts {
			write(e)
		}
	}
}

func (p part) encode(enc encoding) []byte {
	e := &encoder{enc: enc}
	p(e)
	return e.data
}

func (p part) frame(enc encoding, tag int) []byte {
	body := p.encode(enc)
	return append(header(binary.BigEndian, tag, len(body)), body...)
}

func command(id byte, parts ...part) part {
	return func(e *encoder) { all(parts...)(e.item(1).raw(id)) }
}

func text(s string) part     { return func(e *encoder) { e.item(1).string(s) } }
func word(n uint32) part     { return func(e *encoder) { e.item(1).unsigned(uint64(n), 4) } }
func member(n procName) part { return func(e *encoder) { e.name(n) } }
func whole(ns string) part   { return member(procName{ns, wildcard}) }

func parentRank(rank uint32) part { return member(procName{parents, rank}) }

func listOf(things ...part) part {
	return func(e *encoder) {
		e.item(1).size(len(things))
		if len(things) > 0 {
			all(things...)(e.item(len(things)))
		}
	}
}

func keysOf(keys ...string) part {
	return func(e *encoder) {
		e.item(1).size(len(keys))
		for _, key := range keys {
			text(key)(e)
		}
	}
}

func setting(key string, typ dataType, data part) part {
	return func(e *encoder) { data(e.string(key).unsigned(0, 4).typ(typ)) }
}

func is(key, s string) part { return setting(key, typeString, func(e *encoder) { e.string(s) }) }
func on(key string) part    { return setting(key, typeBool, func(e *encoder) { e.raw(1) }) }

func arrayOf(key string, infos ...part) part {
	return setting(key, typeArray, func(e *encoder) { all(infos...)(e.typ(typeInfo).size(len(infos))) })
}

// cInt writes a C int, whose width the fixed encoding spells out.
func cInt(n int) part {
	return func(e *encoder) {
		if e.enc == fixed {
			e.typ(typeInt32)
		}
		e.int32(n)
	}
}

// commit offers the key "addr" with one value for the rank's host and one for the others.
func commit(local, remote string) part {
	return command(cmdCommit, func(e *encoder) {
		for i, value := range []string{local, remote} {
			pairs := e.inner()
			pairs.putString("addr", value)
			e.item(1).raw(byte(i + 1)).item(1).raw(1).bytes(pairs.data)
		}
	})
}

func get(rank uint32, key string, infos ...part) part {
	return command(cmdGet, text(parents), word(rank), listOf(infos...), text(key))
}

func fence(members ...part) part { return command(cmdFence, listOf(members...), listOf()) }
func publish(infos ...part) part { return command(cmdPublish, word(1000), listOf(infos...)) }
func abort(code int) part        { return command(cmdAbort, func(e *encoder) { e.item(1).int32(code) }) }

func lookup(key string, infos ...part) part {
	return command(cmdLookup, word(1000), keysOf(key), listOf(infos...))
}

func logLine(info part) part {
	return command(cmdLog, func(e *encoder) { e.item(1).unsigned(1<<40, 8) }, listOf(info))
}

func spawn(count int, common, own part) part {
	return command(cmdSpawn, listOf(common), listOf(func(e *encoder) {
		cInt(2)(e.string("/bin/child"))
		cInt(count)(e.string("child").string("arg").int32(1).string("A=1").string("/home"))
		own(e.size(1))
	}))
}

// A client is a rank's end of a session.
type client struct {
	*Session
	t       *testing.T
	tag     int
	replies [][]byte
}

func (j *job) dial(t *testing.T, host int) *client {
	c := &client{t: t}
	c.Session = j.servers[host].NewSession(func(data []byte) { c.replies = append(c.replies, slices.Clone(data)) })
	return c
}

func (c *client) greet(h hello) *client {
	c.t.Helper()
	if err := c.Feed(h.bytes()); err != nil || string(slices.Concat(c.replies...)) != string(make([]byte, 8)) {
		c.t.Fatalf("the handshake gave %x, %v", c.replies, err)
	}
	c.replies = nil
	return c
}

// start connects a rank of the first world, as MPI_Init does.
func (j *job) start(t *testing.T, enc encoding, rank int) *client {
	t.Helper()
	c := j.dial(t, hostOf(jobinfo.Proc{World: 1, Rank: rank})).greet(helloOf(enc, rank))
	c.send(command(cmdJobInfo)).reply()
	return c
}

func (c *client) send(request part) *client {
	c.t.Helper()
	c.tag++
	if err := c.Feed(request.frame(c.enc, c.tag)); err != nil {
		c.t.Fatal(err)
	}
	return c
}

func (c *client) waits() {
	c.t.Helper()
	if len(c.replies) > 0 {
		c.t.Fatalf("%v got an early reply: %q", c.proc, c.replies)
	}
}

// reply takes the one reply to the last request.
func (c *client) reply() *decoder {
	c.t.Helper()
	if len(c.replies) != 1 {
		c.t.Fatalf("%v has %d replies, want 1", c.proc, len(c.replies))
	}
	data := c.replies[0]
	c.replies = nil
	if want := header(binary.BigEndian, c.tag, len(data)-headerSize); !slices.Equal(data[:headerSize], want) {
		c.t.Fatalf("the header is %x, want %x", data[:headerSize], want)
	}
	return &decoder{data: data[headerSize:], enc: c.enc}
}

// gets checks a reply's status, and returns what follows.
func (c *client) gets(want status) *decoder {
	c.t.Helper()
	d := c.reply()
	if got := status(d.item(1).number(typeStatus)); got != want || d.err != nil {
		c.t.Fatalf("%v got status %d, %v; want %d", c.proc, got, d.err, want)
	}
	return d
}

// pairs spells out the key-values in the rest of d.
func pairs(d *decoder) string {
	var out []string
	for len(d.data) > 0 {
		key := strings.TrimPrefix(d.item(1).string(), "pmix.")
		switch typ := dataType(d.unsigned(2)); typ {
		case typeBytes:
			blob := &decoder{data: d.bytes(), enc: d.enc}
			out = append(out, fmt.Sprintf("%s=%d{%s}", key, blob.item(1).number(typeRank), pairs(blob)))
		case typeString:
			out = append(out, key+"="+d.string())
		case typeArray:
			for _, i := range d.array() {
				out = append(out, fmt.Sprintf("%s:%s=%s", key, i.key, cmp.Or(i.text, fmt.Sprint(i.number))))
			}
		case typeProc:
			out = append(out, fmt.Sprint(key, "=", d.name()))
		default:
			out = append(out, fmt.Sprint(key, "=", d.number(typ)))
		}
	}
	if d.err != nil {
		return d.err.Error()
	}
	return strings.Join(out, " ")
}

// getsPeers checks the reply to a get. Each peer's data must end as given, from its host's name on.
func (c *client) getsPeers(want ...string) {
	c.t.Helper()
	var got []string
	for d := c.gets(statusOK); len(d.data) > 0; {
		peer := &decoder{data: d.item(1).bytes(), enc: c.enc}
		owner := peer.item(1).name()
		_, tail, _ := strings.Cut(pairs(peer), "hname=")
		got = append(got, fmt.Sprint(owner.rank, " on ", tail))
	}
	same(c.t, got, want)
}
