package e2e

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/rankrun/rankrun/test/generate"
	"github.com/rankrun/rankrun/test/rig"
)

// This file tests --strict, and the warning of any job about collectives that have not matched.

const (
	strictly = "rankrun --strict --oversubscribe --timeout 90 --report r.json"
	errorsC  = "unsafe/errors.c"
)

// markedLine returns the number of the line of a source whose comment is a mark.
func markedLine(t *testing.T, source, mark string) int {
	isMarked := func(line string) bool { return strings.HasSuffix(line, " "+mark) }
	return 1 + slices.IndexFunc(strings.Split(sourceText(t, source), "\n"), isMarked)
}

// reportsErrors wants the report in stdout to have exactly some errors. Each is given as its kind, and then the marks
// of its lines in a source.
func (r result) reportsErrors(source string, want ...string) result {
	r.t.Helper()
	type reported struct {
		Kind, File, Message string
		Line                int
	}
	var report struct {
		Verdict string
		Errors  []reported
	}
	err := json.Unmarshal([]byte(r.stdout), &report)
	r.exits(123).check(err == nil && report.Verdict == "unsafe" &&
		len(report.Errors) == len(want), "the errors %q", want)
	for _, text := range want {
		kind, marks, _ := strings.Cut(text, " ")
		r.check(slices.ContainsFunc(report.Errors, func(e reported) bool {
			return e.Kind == kind && e.File == filepath.Join(work, source) &&
				!slices.ContainsFunc(strings.Fields(marks), func(mark string) bool {
					return !strings.Contains(e.Message, fmt.Sprintf("%s:%d,", source, markedLine(r.t, source, mark)))
				})
		}), "the error %q", text)
	}
	return r
}

func runStrictly(s shell, job string, values ...any) result {
	s.t.Helper()
	return s.run(strictly+" "+job+" >&2; status=$?; cat r.json; exit $status", values...)
}

// strictLibraries are those that the checks must work with.
func strictLibraries() []string {
	if *full {
		return append(allLibraries(), standardABI, rig.MVAPICH, rig.IntelMPI)
	}
	return someLibraries()
}

// withEnv returns what must come before a program of a library.
func withEnv(t *testing.T, name string) string {
	return "env " + strings.Join(library(t, name).Env(), " ")
}

func TestStrictFindsErrorsThatAJobSurvives(t *testing.T) {
	each(t, strictLibraries(), func(t *testing.T, name string) {
		const job = "-n 2 %s %s operators numbers types dropped pending overwritten changed overlap leaks"
		runStrictly(here(t), job, withEnv(t, name), build(t, name, errorsC, "-O0")).reportsErrors(errorsC,
			"collective operators", "type numbers", "type types types-other", "unreceived dropped", "request pending",
			"request overwritten", "buffer changed", "buffer overlap overlap-other",
			"leak leaks", "leak leaks-type", "leak leaks-group", "leak leaks-op",
		).says("happened\\s+3\\s+times", "found 12 errors")
	})
}

func TestStrictEndsAJobThatCannotGoOn(t *testing.T) {
	errors := map[string]string{"exchange": "buffering exchange", "pairs": "collective pairs"}
	if *full {
		errors = map[string]string{
			"exchange": "buffering exchange", "isend": "buffering isend",
			"broadcast": "buffering broadcast broadcast-other", "unreceived": "unreceived unreceived",
			"calls": "collective calls calls-other", "roots": "collective roots", "sizes": "collective sizes",
			"pairs": "collective pairs", "skipped": "collective skipped", "subset": "collective subset",
		}
	}
	each(t, strictLibraries(), func(t *testing.T, name string) {
		for argument, want := range errors {
			r := runStrictly(here(t), "-n 2 %s %s %s", withEnv(t, name), build(t, name, errorsC, "-O0"), argument)
			r.reportsErrors(errorsC, want).says("has ended the job")
			if argument == "exchange" {
				r.says(`only\s+works\s+while\s+messages\s+are\s+small`)
			}
		}
	})
}

func TestStrictLeavesCorrectProgramsAlone(t *testing.T) {
	each(t, strictLibraries(), func(t *testing.T, name string) {
		for _, ranks := range []int{1, 3} {
			r := runStrictly(here(t), "-n %d %s %s", ranks, withEnv(t, name), build(t, name, "unsafe/correct.c"))
			r.exits(0).says("right").diagnosis().is("finished", "")
		}
	})
}

func TestStrictInOtherLanguages(t *testing.T) {
	t.Parallel()
	for _, source := range []string{"unsafe/errors.py", "unsafe/errors.f90"} {
		libraries := librariesFor(source)
		if !*full {
			libraries = libraries[:1]
		}
		for _, name := range libraries {
			job := command(t, name, source) + " operators types leaks"
			runStrictly(here(t), "-n 2 %s", job).
				reportsErrors(source, "collective operators", "type types types-other", "leak leaks")
			here(t).run("rankrun --oversubscribe -n 2 %s", job).exits(0).
				says(fmt.Sprintf("WARNING: .*%s:%d", filepath.Base(source), markedLine(t, source, "operators")))
		}
	}
}

func TestStrictAcrossHosts(t *testing.T) {
	onlyInFull(t)
	each(t, openMPIs(), func(t *testing.T, name string) {
		head, program := newLab(t).user("head"), build(t, name, errorsC, "-O0")
		runStrictly(head, "-H node1,node2 %s types changed", program).
			reportsErrors(errorsC, "type types types-other", "buffer changed")
		runStrictly(head, "-H node1,node2 %s calls", program).reportsErrors(errorsC, "collective calls calls-other")
		runStrictly(head, "-H node1,node2 %s exchange", program).reportsErrors(errorsC, "buffering exchange")
		runStrictly(head, "-H node1,node2 %s broadcast", program).reportsErrors(errorsC, "buffering broadcast")
		runStrictly(head, "-H node1,node2,node3 %s", build(t, name, "unsafe/correct.c")).exits(0)
		head.run("rankrun -H node1,node2 %s operators", program).exits(0).says("WARNING: .*MPI_MAX")
	})
}

func TestSuppressionsAndOtherEnds(t *testing.T) {
	t.Parallel()
	s, program := here(t), build(t, rig.DebianMPICH, errorsC, "-O0")
	s.run("cat >accepted <<'END'\n%s\nbuffering function exchange\nleak file errors.c\nEND",
		example(t, "docs/strict.md", "suppressions")).ok()
	runStrictly(s, "--suppressions accepted -n 2 %s exchange leaks changed", program).
		reportsErrors(errorsC, "buffer changed").says("left out 4 errors")
	s.run("RANKRUN_STRICT=1 rankrun --oversubscribe -n 2 %s changed fail", program).exits(5).says(`ERROR \(buffer\)`)
	s.run("rankrun why --from r.json").exits(0).shows(`Error \(buffer\)`)
	s.run("rankrun --strict --no-record -n 1 true").fails(2, "--strict works through the recorder")
	if *full {
		runStrictly(s, "-n 2 %s handles", build(t, rig.DebianOpenMPI, errorsC, "-O0")).
			reportsErrors(errorsC, "leak handles", "leak handles-file")
		runStrictly(s, "-n 2 %s deadlock", program).exits(124).says("as --strict asks").
			diagnosis().is("deadlock, proven", "0-1")
	}
}

func TestStrictInRareCases(t *testing.T) {
	onlyInFull(t)
	t.Parallel()
	s, program := here(t), build(t, rig.DebianOpenMPI, errorsC, "-O0")
	runStrictly(s, "-n 3 %s hidden", program).reportsErrors(errorsC, "type hidden")
	runStrictly(s, "-n 2 %s wrapped", program).reportsErrors(errorsC, "collective wrapped", "collective wrapped")
	runStrictly(s, "-n 2 %s copied operators", program).exits(0).says("WARNING: .*MPI_MAX")
	stuck := runStrictly(s, "-n 2 %s changed deadlock", program).exits(123)
	stuck.diagnosis().is("deadlock, proven", "0-1")
	stuck.shows(`"kind": ?"buffer"`)
	s.run("echo collective function skipped >accepted").ok()
	runStrictly(s, "--suppressions accepted -n 2 %s skipped", program).exits(0).says("left out 1 error")
	runStrictly(s, "-n 2 %s recover", build(t, rig.DebianOpenMPI, "unsafe/correct.c")).exits(0).says("right")
}

func TestTheManualsUnsafeProgram(t *testing.T) {
	onlyInFull(t)
	t.Parallel()
	here(t).run("rankrun --oversubscribe --strict -n 2 %s exchange", build(t, rig.DebianOpenMPI, errorsC, "-O0")).
		exits(123).asIn("docs/strict.md", "buffering")
}

func TestAnyJobWarnsOnceOfCollectivesThatHaveNotMatched(t *testing.T) {
	t.Parallel()
	cases := map[string]string{"operators": "different calls", "skipped": "Not all ranks", "subset": "Not all ranks"}
	if *full {
		cases["operators barriers barriers barriers"] = "(?s)different calls.*still advances"
	}
	for arguments, want := range cases {
		mark, _, _ := strings.Cut(arguments, " ")
		r := here(t).run("rankrun --oversubscribe -n 2 %s %s", build(t, rig.DebianMPICH, errorsC, "-O0"), arguments)
		r.exits(0).says(want, fmt.Sprintf("errors.c:%d", markedLine(t, errorsC, mark))).
			check(strings.Count(r.stderr, "WARNING") == 1, "one warning")
	}
}

func TestStrictOnGeneratedPrograms(t *testing.T) {
	onlyInFull(t)
	each(t, fourLibraries(), func(t *testing.T, name string) {
		const programs = 40
		s, first := here(t), *soakSeed+programs*uint64(slices.Index(fourLibraries(), name))
		for seed := first; seed < first+programs; seed++ {
			program := generate.Correct(seed, generate.OneHost)
			s.run("cat >script <<'END'\n%sEND\n%s -q -n %d %s script 20 # seed %d",
				program.Script, strictly, program.Ranks, interpreter(t, name, seed%2 == 0), seed).
				ok().prints(slices.Repeat([]string{"right"}, program.Ranks)...)
		}
	})
}
