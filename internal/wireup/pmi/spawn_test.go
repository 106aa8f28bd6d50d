package pmi

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/rankrun/rankrun/internal/link/msg"
	"github.com/rankrun/rankrun/internal/model/jobinfo"
)

// lines turns fields that are separated by "|" into a block.
func lines(fields string) string {
	return "mcmd=spawn\n" + strings.ReplaceAll(fields, "|", "\n") + "\nendcmd\n"
}

const oneProgram = "execname=a|totspawns=1|spawnssofar=1"

func (h *host) lastSpawn() msg.Spawn {
	spawn := *h.received[len(h.received)-1].(*msg.Spawn)
	spawn.Request = msg.RequestID{}
	return spawn
}

func TestSpawnSettings(t *testing.T) {
	h := newHost(nil)
	h.client(1).exchange(t, hello+lines(oneProgram+"|nprocs=2|info_num=6|info_key_0=wdir|info_val_0=/my dir|"+
		"info_key_1=path|info_val_1=/a:/b|info_key_2=host|info_val_2=n1|info_key_3=hostfile|info_val_3=f|"+
		"info_key_4=soft|info_val_4=1:2|info_key_5=arch|info_val_5=vax"), welcome+"cmd=spawn_result rc=0\n")
	want := []jobinfo.SpawnApp{{
		Argv: []string{"a"}, Count: 2, Dir: "/my dir", Path: []string{"/a", "/b"}, Hosts: "n1", Hostfile: "f",
		Ignored: []string{"arch"},
	}}
	if got := h.lastSpawn().Apps; !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestARefusedSpawnLeavesTheSessionOpen(t *testing.T) {
	c := newHost(nil).client(0)
	c.exchange(t, hello+lines(oneProgram+"|nprocs=3"), welcome+"cmd=spawn_result rc=-1 msg=refused\n")
	c.exchange(t, lines(oneProgram+"|nprocs=1"), "cmd=spawn_result rc=0\n")
}

// Clients differ in the order of a block's lines, and in whether each block repeats the presets.
func TestSpawnIsReadAsItWasWritten(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.OneOf(rapid.StringMatching(`[ -~]{0,12}`), rapid.SampledFrom([]string{spawnStart, spawnEnd}))
		want := msg.Spawn{Parent: jobinfo.Proc{World: 1, Rank: 1}, IgnoresSlots: true}
		var presets []string
		for i := range rapid.IntRange(0, 2).Draw(t, "presets") {
			pair := jobinfo.Pair{Key: text.Draw(t, "key"), Value: text.Draw(t, "value")}
			want.Presets = append(want.Presets, pair)
			presets = append(presets, fmt.Sprintf("preput_key_%d=%s\npreput_val_%[1]d=%[3]s", i, pair.Key, pair.Value))
		}
		presets = append(presets, fmt.Sprint("preput_num=", len(want.Presets)))
		request, total := hello, rapid.IntRange(1, 3).Draw(t, "programs")
		for number := range total {
			app := jobinfo.SpawnApp{Argv: rapid.SliceOfN(text, 1, 12).Draw(t, "argv"), Count: 1 + number}
			want.Apps = append(want.Apps, app)
			fields := []string{
				"execname=" + app.Argv[0], fmt.Sprint("nprocs=", app.Count), fmt.Sprint("argcnt=", len(app.Argv)-1),
				fmt.Sprint("totspawns=", total), fmt.Sprint("spawnssofar=", number+1),
			}
			for i, argument := range app.Argv[1:] {
				fields = append(fields, fmt.Sprintf("arg%d=%s", i+1, argument))
			}
			if number == 0 || rapid.Bool().Draw(t, "repeats") {
				fields = append(fields, presets...)
			}
			request += "mcmd=spawn\n" + strings.Join(rapid.Permutation(fields).Draw(t, "order"), "\n") + "\nendcmd\n"
		}
		h := newHost(nil)
		c := h.client(1)
		if err := c.Feed([]byte(request)); err != nil || c.replies != welcome+"cmd=spawn_result rc=0\n" {
			t.Fatalf("%q gave %q, %v", request, c.replies, err)
		}
		if got := h.lastSpawn(); !reflect.DeepEqual(got, want) {
			t.Fatalf("got %+v, want %+v", got, want)
		}
	})
}

func TestBadSpawnsStartNothing(t *testing.T) {
	var huge strings.Builder
	for i := 0; huge.Len() < maxSpawn; i++ {
		fmt.Fprintf(&huge, "|arg%d=%60000s", i, "")
	}
	for _, c := range []struct{ request, want string }{
		{lines(oneProgram), "lacks nprocs"},
		{lines(oneProgram + "|nprocs=-1"), "no count"},
		{lines(oneProgram + "|nprocs=1|argcnt=1"), "lacks arg1"},
		{lines(oneProgram + "|nprocs=1|argcnt=2000000000"), "fewer lines"},
		{lines(oneProgram + "|nprocs=1|preput_num=1|preput_key_0=k"), "lacks preput_val_0"},
		{lines(oneProgram + "|nprocs=1|argcnt=1|arg1=import os|print(1)"), "line break"},
		{lines(oneProgram + "|nprocs=1|argcnt=1|arg1=import os|x = 1"), "line break"},
		{lines(oneProgram + "|nprocs=1|nprocs=2"), "stray line"},
		{lines(oneProgram + "|nprocs=1" + huge.String()), "longer than"},
		{spawnBlock("2"), "number 2 of 2"},
		{spawnBlock("1") + "cmd=finalize\n", "next program"},
		{"cmd=finalize\n" + lines(oneProgram+"|nprocs=1"), "before init"},
	} {
		h := newHost(nil)
		err := h.client(0).Feed([]byte(hello + c.request))
		hasSpawned := slices.ContainsFunc(h.received, func(m msg.Message) bool { _, ok := m.(*msg.Spawn); return ok })
		if err == nil || !strings.Contains(err.Error(), c.want) || hasSpawned {
			t.Errorf("%.120q gave %.200v, want an error with %q and no spawn", c.request, err, c.want)
		}
	}
}

func TestAChildFindsItsPresets(t *testing.T) {
	h := newHost(nil)
	world := jobinfo.World{ID: 2, Size: 1, Presets: []jobinfo.Pair{{Key: "PARENT_ROOT_PORT_NAME", Value: "tag#0$"}}}
	h.store.Add(&msg.Launch{World: world, Ranks: []jobinfo.Assignment{{}}})
	const get = "cmd=get key=PARENT_ROOT_PORT_NAME\n"
	child := h.client(0)
	child.Proc.World = 2
	child.exchange(t, hello+"cmd=barrier_in\n"+get,
		welcome+"cmd=barrier_out rc=0\ncmd=get_result rc=0 msg=success value=tag#0$\n")
	h.client(0).exchange(t, hello+get, welcome+notFound)

	for want, w := range map[bool]jobinfo.World{true: world, false: {ID: 2}} {
		if got := Env(5, w, jobinfo.Assignment{}, 1); slices.Contains(got, "PMI_SPAWNED=1") != want {
			t.Errorf("a rank of %+v gets %q", w, got)
		}
	}
}
