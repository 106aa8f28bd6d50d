package record

import (
	"context"
	"crypto/rand"
	"debug/elf"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rankrun/rankrun/internal/model/evidence"
	"github.com/rankrun/rankrun/internal/model/jobinfo"
)

// A toolchain is one way to build and run the recorder, the stub library and the programs of testdata/stub.
type toolchain struct {
	compiler string
	flags    []string
	runner   []string // goes before the variables and the program
	setting  []string // goes before each variable
	dir      string
}

func (g *toolchain) compile(t *testing.T, args ...string) {
	t.Helper()
	cmd := exec.Command(g.compiler, slices.Concat([]string{"-Wall", "-Wextra", "-Werror", "-Ic"}, g.flags, args)...)
	if output, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v: %v\n%s", cmd, err, output)
	}
}

// build uses the flags of the real recorder, but lets the compiler warn.
func (g *toolchain) build(t *testing.T) {
	t.Helper()
	for _, tool := range []string{g.compiler, g.runner[0]} {
		if _, err := exec.LookPath(tool); err != nil && os.Getenv("CI") == "" {
			t.Skip("needs", tool)
		}
	}
	g.dir = t.TempDir()
	flags := slices.DeleteFunc(strings.Fields(compilerFlags), func(flag string) bool { return flag == "-w" })
	flags[slices.Index(flags, "built")] = g.dir + "/recorder.so"
	g.compile(t, append(flags, VariantFor(false).main, "-lgcc")...)
	g.compile(t, "-shared", "-fPIC", "-o", g.dir+"/libstub.so", "testdata/stub/library.c")
	// The first program has its references bound when it is loaded, and the second at their first use.
	for program, binding := range map[string]string{"arguments": "now", "hazards": "lazy"} {
		g.compile(t, "-O1", "-pthread", "-o", filepath.Join(g.dir, program), "testdata/stub/"+program+".c",
			"-L"+g.dir, "-lstub", "-Wl,-z,"+binding+",-rpath,"+g.dir)
	}
}

// run returns what a program has printed, and what its page says in the end.
func (g *toolchain) run(t *testing.T, program, argument string) (string, Reading) {
	t.Helper()
	listener, err := Listen("rankrun-test-" + rand.Text())
	if err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	argv := slices.Concat(g.runner, g.setting, []string{listener.Env(1, 0, 0)}, g.setting,
		[]string{"LD_PRELOAD=" + g.dir + "/recorder.so", filepath.Join(g.dir, program), argument})
	output, err := exec.CommandContext(ctx, argv[0], argv[1:]...).CombinedOutput()
	if err != nil {
		t.Fatalf("%s %s: %v\n%.6000s", program, argument, err, output)
	}
	var readings []Reading
	listener.Take(Receiver{
		Page: func(_ jobinfo.Proc, page *Page) {
			defer page.Close()
			readings = append(readings, page.Read(page.Counters(), evidence.Scope{All: true}, nil))
		},
		Notice: func(_ jobinfo.Proc, notice *Notice) { notice.Release() },
	})
	if len(readings) != 1 {
		t.Fatalf("%s %s has sent %d pages", program, argument, len(readings))
	}
	return string(output), readings[0]
}

// summary gives what a proof would rest on.
func summary(r Reading) string {
	if r.Stop != NotStopped {
		return r.Stop.String()
	}
	world := r.Memberships[0].History
	text := fmt.Sprintf("%s, %d waiting", r.Stage, len(r.Waiters))
	if world.Counted {
		var sent int64
		for _, f := range r.Flows {
			if f.Comm == r.Memberships[0].ID && f.From == 0 {
				sent += f.Count
			}
		}
		text += fmt.Sprintf(", %d sent, %d posted", sent, len(r.Posted))
	}
	if !world.Miscounted {
		text += fmt.Sprintf(", %d collectives", world.Count)
	}
	return text
}

func (g *toolchain) checkArguments(t *testing.T) {
	for _, level := range []string{"single", "multiple"} {
		output, reading := g.run(t, "arguments", level)
		var forms uint64
		if _, err := fmt.Sscanf(output, "%d forms\n", &forms); err != nil || forms < 2*uint64(len(signatures)) {
			t.Errorf("%s: the program says %q", level, output)
		}
		// Each form is called six times while it is recorded, and most calls take two steps.
		if reading.Stage != evidence.Finalized || reading.Steps < 10*forms {
			t.Errorf("%s: the calls have not all gone through the recorder: %+v", level, reading.Counters)
		}
	}
}

func (g *toolchain) checkHazards(t *testing.T) {
	for hazard, want := range map[string]string{
		"few_threads":            "running, 0 waiting, 1600 sent, 0 posted, 1600 collectives",
		"many_threads":           "running, 0 waiting",
		"shared_handle":          "running, 0 waiting, 1 sent, 1 posted, 0 collectives",
		"jump_out":               "running, 0 waiting, 2 collectives",
		"nested":                 "running, 0 waiting, 0 sent, 0 posted",
		"failed_collective":      "running, 0 waiting, 0 sent, 0 posted",
		"forks":                  "running, 0 waiting, 0 sent, 0 posted, 1 collectives",
		"signals":                BySignal.String(),
		"session":                BySession.String(),
		"too_many_requests":      "running, 0 waiting, 0 collectives",
		"too_many_peers":         "running, 0 waiting, 0 collectives",
		"too_many_communicators": "running, 0 waiting, 0 sent, 0 posted, 2999 collectives",
	} {
		// ThreadSanitizer holds a signal back until a call of its own choosing.
		if hazard == "signals" && g.flags != nil {
			continue
		}
		if output, reading := g.run(t, "hazards", hazard); summary(reading) != want || output != "" {
			t.Errorf("%s: the page says %q, not %q\n%s", hazard, summary(reading), want, output)
		}
	}
}

// checkFootprint looks at what every process of a job pays for, whether it uses MPI or not.
func (g *toolchain) checkFootprint(t *testing.T) {
	file, err := elf.Open(g.dir + "/recorder.so")
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	if needed, _ := file.ImportedLibraries(); len(needed) > 0 {
		t.Errorf("it needs %v", needed)
	}
	for _, segment := range file.Progs {
		if segment.Type == elf.PT_TLS && segment.Memsz > 32 {
			t.Errorf("it takes %d bytes of thread-local storage", segment.Memsz)
		}
	}
	symbols, _ := file.DynamicSymbols()
	var exported []string
	for _, symbol := range symbols {
		if symbol.Section != elf.SHN_UNDEF && elf.ST_BIND(symbol.Info) != elf.STB_LOCAL {
			exported = append(exported, symbol.Name)
		}
		if symbol.Section == elf.SHN_UNDEF && elf.ST_BIND(symbol.Info) == elf.STB_GLOBAL && g.flags == nil {
			t.Errorf("a program without the C library could not bind %s", symbol.Name)
		}
	}
	slices.Sort(exported)
	if want := []string{"__asan_default_options", "__gmon_start__", "dladdr"}; !slices.Equal(exported, want) {
		t.Errorf("it exports %v", exported)
	}
}

func TestAgainstAStubLibrary(t *testing.T) {
	for name, g := range map[string]*toolchain{
		"native": {compiler: "gcc", runner: []string{"env"}},
		// ThreadSanitizer does not understand fences, which here only order writes for the agent. Its older releases
		// need addresses that are not random.
		"ThreadSanitizer": {
			compiler: "gcc",
			flags:    []string{"-fsanitize=thread", "-Wno-tsan", "-g"},
			runner:   []string{"setarch", "-R", "env"},
		},
		"arm64": {
			compiler: "aarch64-linux-gnu-gcc",
			runner:   []string{"qemu-aarch64", "-L", "/usr/aarch64-linux-gnu"},
			setting:  []string{"-E"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			g.build(t)
			g.checkFootprint(t)
			g.checkArguments(t)
			g.checkHazards(t)
		})
	}
}

// A process without the C library loads the checks too, so they may need none of its symbols.
func TestStrictLibraryBuildsWithoutWarningsOrNeeds(t *testing.T) {
	g, library := &toolchain{compiler: "gcc"}, t.TempDir()+"/strict.so"
	flags := slices.DeleteFunc(strings.Fields(compilerFlags), func(flag string) bool { return flag == "-w" })
	flags[slices.Index(flags, "built")] = library
	g.compile(t, append(flags, "-Wno-missing-field-initializers", VariantFor(true).main, "-lgcc")...)
	file, err := elf.Open(library)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	if needed, err := file.ImportedSymbols(); err != nil || len(needed) > 0 {
		t.Errorf("it needs %v: %v", needed, err)
	}
}
