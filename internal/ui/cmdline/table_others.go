package cmdline

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/rankrun/rankrun/internal/model/hostlist"
)

// This file holds the rarer options of other launchers that rankrun follows. table_unused.go has those that it does
// not. Only the reference page lists them, and they are looked at only for a name that the main table lacks.

// OtherSections returns the rest of the options of Open MPI's, MPICH's, Intel's and Cray's launchers.
func OtherSections() []Section {
	return []Section{
		{"Other launchers' options that are followed", slices.Concat(otherHostRows(), otherRankRows())},
		{"Other launchers' options that are ignored with a note", unneededRows()},
		{"Other launchers' options that are refused", refusedRows()},
	}
}

func otherOptions() (table []Option) {
	for _, section := range OtherSections() {
		table = append(table, section.Options...)
	}
	return table
}

// alias makes a row that stands for an option of the main table. Any values come after those that are given here.
func alias(names, values, meaning string) Option {
	return Option{
		Names: names, Values: values, Help: strings.TrimSpace("As "+meaning+" "+values) + ".",
		apply: func(p *parser, given []string) error {
			words := strings.Fields(meaning)
			option, _ := p.findOption(words[0])
			return option.apply(p, append(words[1:], given...))
		},
	}
}

func otherHostRows() []Option {
	return []Option{
		alias("-rr", "", "-ppn 1"),
		alias("-grr", "N", "-ppn"),
		alias("-machine", "FILE", "-machinefile"),
		alias("-machines -machinelist", "LIST", "-hosts"),
		{
			Names: "-hosts-group", Values: "RANGES",
			Help: "As -hosts, but with ranges in Slurm's form, as in node[01-04].",
			apply: oneValue(func(p *parser, ranges string) error {
				names, err := hostlist.Expand(ranges)
				if err != nil {
					return err
				}
				return addHosts(hostlist.Hydra)(p, []string{strings.Join(names, ",")})
			}),
		},
		alias("-skip-launch-node", "", "-nolocal"),
		alias("-r -rsh", "PROGRAM", "-launcher-exec"),
		alias("-bootstrap-exec-args", "ARGUMENTS", "--mca plm_rsh_args"),
		alias("-branch-count", "N", "--fanout"),
		alias("--spawn-timeout", "TIME", "--start-timeout"),
		alias("--tmpdir", "DIR", "--mca orte_tmpdir_base"),
		alias("--display-devel-allocation", "", "--display-allocation"),
		alias("-print-rank-map --display-devel-map --display-diffable-map --display-topo", "", "--display-map"),
		alias("-info", "", "--version"),
	}
}

func otherRankRows() []Option {
	return []Option{
		alias("-gomca", "KEY VALUE", "--mca"),
		alias("-am --amca", "FILE", "--tune"),
		{
			Names: "-gwdir", Values: "DIR",
			Help:  "As -wdir, for all programs.",
			apply: store(parsePath, func(p *parser) *string { return &p.env.dir }),
		},
		{
			Names: "-gpath", Values: "DIRECTORIES",
			Help:  "As --path, for all programs.",
			apply: store(parsePath, func(p *parser) *string { return &p.env.path }),
		},
		{Names: "-genvexcl --unset-env", Values: "A,B", Help: "Do not pass on these variables.",
			apply: omit(allPrograms)},
		{Names: "-envexcl", Values: "A,B", Help: "As -genvexcl, for this program only.", apply: omit(thisProgram)},
		{
			Names: "--stream-buffering", Values: "N",
			Help:  "Have Open MPI make the ranks' output unbuffered (0), buffered by lines (1) or fully buffered (2).",
			apply: oneValue((*parser).setStreamBuffering),
		},
		{Names: "--label", Help: "Start each line with its host and rank, as in node1 0:", apply: noValue(labelLines)},
		alias("-prepend-timestamp", "", "--timestamp-output"),
		alias("--report-state-on-timeout", "", "--get-stack-traces"),
		{
			Names: "-s", Values: "RANKS", isValue: isReaders,
			Help: "As --stdin. If no ranks follow it, -s means Open MPI's --preload-binary, which is refused.",
			apply: func(p *parser, values []string) error {
				if len(values) == 0 {
					return errors.New(noPreloading)
				}
				return alias("", "", "--stdin").apply(p, values)
			},
		},
		{
			Names: "-disable-auto-cleanup -dac --no-abort-on-failure",
			Help: "Keep the other ranks running if a rank exits with an error outside MPI, or exits with status 0 " +
				"without calling MPI_Finalize.",
			apply: noValue(func(p *parser) {
				p.Job.AllowFailure, p.Job.AllowNoFinalize = true, true
				p.Note("in spite of " + p.spelled + ", a rank that is killed, or fails inside MPI, ends the job")
			}),
		},
		{
			Names: "--pmi", Values: "KIND",
			Help: "With pmix or none, rankrun only prints a note, because it always offers both PMIx and PMI-1. The " +
				"value cray is refused.",
			apply: oneValue((*parser).usePMI),
		},
		{
			Names: "--runtime-options --rtos", Values: "A,B",
			Help:  "Each item is treated as the option of the same name. For example, timeout=60 means --timeout 60.",
			apply: oneValue((*parser).useRuntimeOptions),
		},
		{
			Names: "--with-ft", Values: "KIND",
			Help: "Fault tolerance is not supported, so every value except no is refused.",
			apply: oneValue(func(_ *parser, kind string) error {
				if on, err := parseBool(kind); on || err != nil {
					return errors.New(noRecovery)
				}
				return nil
			}),
		},
	}
}

func (p *parser) setStreamBuffering(mode string) error {
	if !slices.Contains([]string{"0", "1", "2"}, mode) {
		return fmt.Errorf("%.40q is not known; choose 0 (none), 1 (by lines) or 2 (full)", mode)
	}
	p.env.shared.set = append(p.env.shared.set,
		ompiPrefix+"ess_base_stream_buffering="+mode, ompiPrefix+"ompi_stream_buffering="+mode)
	return nil
}

func (p *parser) useRuntimeOptions(list string) (err error) {
	otherNames := strings.NewReplacer("donotlaunch", "do-not-launch", "recoverable", "enable-recovery",
		"notifyerrors", "enable-recovery", "autorestart", "enable-recovery", "default-exec-agent", "exec-agent",
		"aggregate-help=false", "no-aggregate-help", "=true", "")
	for item := range strings.SplitSeq(strings.ToLower(list), ",") {
		if name, value, _ := strings.Cut(item, "="); name == "error-nonzero-status" {
			_, err = p.applyParameter("prte_abort_on_non_zero_status", cmp.Or(value, "1"))
		} else {
			_, err = p.readOption([]string{"--" + otherNames.Replace(item)})
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (p *parser) usePMI(kind string) error {
	if !strings.EqualFold(kind, "pmix") && !strings.EqualFold(kind, "none") {
		return errors.New("rankrun offers PMIx and PMI-1, and not Cray's own PMI; " +
			"start a program of Cray MPICH with Cray's mpiexec")
	}
	p.Note(p.spelled + " has no effect: rankrun always offers both PMIx and PMI-1")
	return nil
}

// abbreviable holds the long options of Open MPI's mpirun, which takes any beginning that only one of them has.
const abbreviable = `
	allow-run-as-root bind-to bind-to-core bind-to-socket bycore bynode byslot cpu-list cpu-set cpus-per-proc
	cpus-per-rank debug-daemons debug-daemons-file default-hostfile display display-allocation
	display-devel-allocation display-devel-map display-map display-topo do-not-launch get-stack-traces help host
	hostfile leave-session-attached machinefile map-by merge-stderr-to-stdout nolocal nooversubscribe noprefix
	npernode npersocket output output-directory output-filename output-proctable oversubscribe path pernode prefix
	preload-binary preload-files quiet rank-by rankfile report-bindings report-child-jobs-separately report-pid
	report-state-on-timeout report-uri runtime-options stdin stream-buffering tag-output timeout timestamp-output
	tmpdir tune use-hwthread-cpus verbose version wdir`

// expansions returns the options of Open MPI that a word may be short for.
func expansions(spelled string) (found []string) {
	const minLength = len("--abc")
	for name := range strings.FieldsSeq(abbreviable) {
		if len(spelled) >= minLength && strings.HasPrefix("--"+name, spelled) {
			found = append(found, "--"+name)
		}
	}
	return found
}
