package alloc

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func resourceSet(groups, nodes string) string {
	return `{"version":1,"execution":{"R_lite":[` + groups + `],"nodelist":[` + nodes + `]}}`
}

func brokerGroup(ranks, cores string) string {
	return `{"rank":"` + ranks + `","children":{"core":"` + cores + `","gpu":"0"}}`
}

// fluxInstance makes a flux that answers only at the address local:///job.
func fluxInstance(t *testing.T, owner int, resources string) vars {
	onlyCommands(t, fmt.Sprintf(`case "$FLUX_URI $*" in
		"local:///job getattr security.owner") echo %d;;
		"local:///job resource R") echo '%s';;
		*) echo unable to connect >&2; exit 1
		esac`, owner, resources), "flux", "pbsdsh")
	return vars{"FLUX_URI": "local:///job", "PBS_JOBID": "7", "PBS_NODEFILE": "<outer"}
}

func TestWhichInstanceOfFluxIsAnAllocation(t *testing.T) {
	resources := resourceSet(brokerGroup("0-1", "0-3"), `"n[1-2]"`)
	job := fluxInstance(t, os.Getuid(), resources)
	a := detect(t, job)
	if summary(a) != "Flux n1:4 n2:4" || !a.InJob(job.env(t)) {
		t.Errorf("a batch job has %s", summary(a))
	}
	if _, err := Detect(job.with("FLUX_URI", "local:///gone").env(t), anyScheduler); err == nil ||
		!strings.Contains(err.Error(), "unable to connect") || !strings.Contains(err.Error(), "from FLUX_URI; unset") {
		t.Errorf("an instance that has gone gives %v", err)
	}
	for _, v := range []vars{job.with("FLUX_JOB_ID", "ƒ2"), job.with("FLUX_URI", "ssh://elsewhere.invalid/job")} {
		if got := summary(detect(t, v)); got != "PBS outer:1" {
			t.Errorf("%q has %s", v, got)
		}
	}
	if got := summary(detect(t, fluxInstance(t, os.Getuid()+1, resources))); got != "PBS outer:1" {
		t.Errorf("another user's instance gives %s", got)
	}
}

func TestResourceSets(t *testing.T) {
	for text, want := range map[string]string{
		resourceSet(brokerGroup("[0-3]", "[0-1]"), `"a,a","a,a"`):              "Flux a:2",
		resourceSet(brokerGroup("0", "")+","+brokerGroup("1", "3"), `"a","b"`): "Flux b:1",
		resourceSet(brokerGroup("0-999999", "0"), `"a"`):                       "more brokers than hosts",
		resourceSet(brokerGroup("0", "0"), `"a,b"`):                            "more hosts than brokers",
		resourceSet(brokerGroup("0", "x"), `"a"`):                              "not a number",
		resourceSet(brokerGroup("0", "0"), `"-a"`):                             "not a host name",
		"{": "unexpected end",
	} {
		a := newAllocation(flux())
		err := readResourceSet(text, a)
		if err == nil && summary(a) != want || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %s, %v; want %s", text, summary(a), err, want)
		}
	}
}

// Brokers are grouped by their cores and may leave out numbers, and each host must still get its own.
func TestResourceSetsReadBack(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		numbers := rapid.SliceOfNDistinct(rapid.IntRange(0, 40), 1, 12, rapid.ID).Draw(t, "brokers")
		slices.Sort(numbers)
		var nodes, groups []string
		var byCores [3][]string
		want := "Flux"
		for _, number := range numbers {
			last := rapid.IntRange(0, len(byCores)-1).Draw(t, "last core")
			byCores[last] = append(byCores[last], fmt.Sprint(number))
			nodes = append(nodes, fmt.Sprintf(`"n%d"`, number))
			want += fmt.Sprintf(" n%d:%d", number, last+1)
		}
		for last, ranks := range byCores {
			groups = append(groups, brokerGroup(strings.Join(ranks, ","), fmt.Sprint("0-", last)))
		}
		a := newAllocation(flux())
		err := readResourceSet(resourceSet(strings.Join(groups, ","), strings.Join(nodes, ",")), a)
		if err != nil || summary(a) != want {
			t.Fatalf("got %s, %v; want %s", summary(a), err, want)
		}
		for _, number := range numbers {
			if line := a.Target(0, named(fmt.Sprint("n", number))).Line; line != number {
				t.Fatalf("n%d has the broker %d", number, line)
			}
		}
	})
}

func TestFluxListsJobs(t *testing.T) {
	onlyCommands(t, `case $* in *f2) echo 'RUN n[1-2]';; *ƒ3) echo INACTIVE n1;;
		*f58}) echo ƒ2;; *) exit 1; esac`, "flux")
	if l, _ := List("f2"); !slices.Equal(l.Hosts, []string{"n1", "n2"}) || !slices.Equal(Running(), []string{"ƒ2"}) {
		t.Errorf("the job is listed as %v, and %q run", l, Running())
	}
	if HasEnded("Flux", "f2") || !HasEnded("Flux", "ƒ3") || HasEnded("Flux", "ƒ4") {
		t.Error("only a job that Flux knows as inactive has ended")
	}
}
