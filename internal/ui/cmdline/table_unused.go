package cmdline

import "strings"

// This file holds the options of other launchers that rankrun does not follow. Those that cannot change a job's result
// draw a note, and the rest are refused.

func unneeded(names, values, why string) Option {
	return Option{
		Names: names, Values: values, Help: asSentence(why),
		apply: noValue(func(p *parser) { p.Note(p.spelled + " has no effect: " + why) }),
	}
}

func refused(names, why string) Option {
	return Option{Names: names, Help: asSentence(why), refusal: why}
}

func asSentence(text string) string {
	if strings.HasPrefix(text, "rankrun") {
		return text + "."
	}
	return strings.ToUpper(text[:1]) + text[1:] + "."
}

func unneededRows() []Option {
	const (
		usual     = "rankrun does that anyway"
		internals = "it is for a part of another launcher that rankrun does not have"
	)
	return []Option{
		unneeded("--debug-daemons --debug-daemons-file --debug-devel --leave-session-attached --show-progress", "",
			"it is for debugging another launcher; --verbose tells of each host's start"),
		unneeded("--noprefix --no-app-prefix -disable-x -enable-auto-cleanup --abort-on-failure --no-transfer "+
			"--no-label --line-buffer -ordered-output --disable-recovery --hetero-nodes -hybrid-hosts "+
			"--fwd-environment -noconf -envuser -genvuser -cleanup", "", usual),
		unneeded("--novm --fwd-mpirun-port --use-regexp --do-not-resolve --enable-instant-on-support --no-ready-msg "+
			"--parseable --parsable -pmi-port -pmi-aggregate -pmi-noaggregate -prefork -disable-hostname-propagation "+
			"-enable-hostname-propagation --sstartup --no-sstartup --no-vni --single-node-vni --no-line-buffer "+
			"--sync", "", internals),
		unneeded("--launch-agent --personality --pmix-prefix --max-vm-size -demux -topolib -pmi-connect -pmi_args "+
			"--rpc-timeout", "VALUE", internals),
		unneeded("-localhost", "NAME", "other hosts try all of this host's addresses"),
		unneeded("--transfer", "", "rankrun copies no program, so every host must have it"),
		unneeded("--exclusive --shared", "", "the scheduler decides whether hosts are shared"),
		unneeded("-arch", "NAME", "rankrun does not choose hosts by their kind"),
		unneeded("--forward-signals", "LIST", "rankrun has a fixed list of signals that it passes on"),
		unneeded("--rlimits --rlimit", "LIST",
			"ranks on other hosts have the limits of their login or scheduler; rankrun check compares them"),
		unneeded("-print-all-exitcodes -silent-abort", "", "rankrun always names the ranks that fail, and no others"),
		unneeded("--no-aggregate-help", "", "rankrun passes on every message of the ranks"),
		unneeded("-prot --display-comm --display-comm-finalize", "",
			"rankrun does not know which transport a library chooses; rankrun check shows the networks"),
		unneeded("--output-proctable", "", "rankrun ps lists the ranks' processes"),
	}
}

const (
	noPreloading = "rankrun copies no files; put them where all hosts see them"
	noRecovery   = "rankrun ends a job when a rank fails; restart it from a checkpoint of the program's own"
)

func refusedRows() []Option {
	return []Option{
		refused("--preload-binary --preload-files", noPreloading),
		refused("--enable-recovery --max-restarts --continuous", noRecovery),
		refused("--debug --debugger -tv -tva -gdb -gdba -gdb-args -idb --xterm --stop-on-exec --stop-in-init "+
			"--stop-in-app", "rankrun has no interface for debuggers; use --wrap 0:gdb, or rankrun why --stacks"),
		refused("--exec-agent -gtoolfile", "write the tool before the program, or use --wrap RANKS:COMMAND"),
		refused("-aps -mps -trace -t -trace-imbalance -trace-pt2pt -trace-collectives -check -ilp64",
			"rankrun loads none of Intel's libraries; name the library in -genv LD_PRELOAD, or try --profile "+
				"or --strict"),
		refused("--dvm --hnp --ompi-server -nameserver --report-uri --report-events --keepalive --singleton --dvm-uri",
			"rankrun connects no separate jobs or tools; start all programs in one job, with ':' between them"),
		refused("--report-pid --procinfo-file", "use the shell's $!, or rankrun ps"),
		refused("--do-not-launch", "use rankrun plan, with the same options"),
		refused("--add-host --add-hostfile", "name all hosts with --host or --hostfile"),
		refused("-rankmap -order-nodes --cartofile -cf -use-app-topology",
			"list each rank's host in a file, and use --hostfile FILE --map-by seq"),
		refused("-soft", "give the number of ranks with -n"),
		refused("-file", "give the options on the command line, or in a file for --app"),
		refused("-gpu-subdevs-per-proc --gpu-bind --gpu-support",
			"use --gpus-per-rank N, which gives each rank the GPUs that are nearest to its CPUs"),
		refused("--xml --xml-file", "rankrun writes no XML; --tag-output marks each line with its rank"),
		refused("-output-from", "use -outfile-pattern to give each rank a file"),
		refused("-enable-x", "pass -X to ssh, with --mca plm_rsh_args -X"),
		refused("--prepend-env --append-env", "give the whole value, as in -x PATH=/opt/bin:$PATH"),
		refused("--set-cwd-to-session-dir", "name a directory with -wdir"),
		refused("--umask --index-argv-by-rank --include-tasks --exclude-tasks",
			"do that in a script that then runs the program"),
		refused("--report-child-jobs-separately", "rankrun has one exit status for all ranks, spawned ones included"),
		refused("--initial-errhandler", "call MPI_Comm_set_errhandler after MPI_Init"),
		refused("--memory-alloc-kinds", "pass mpi_memory_alloc_kinds in the info of MPI_Session_init"),
		refused("--pset", "rankrun names no sets of processes; split MPI_COMM_WORLD by MPI_APPNUM"),
		refused("--app-pmix-prefix", "put that PMIx on the program's LD_LIBRARY_PATH, with -x"),
		refused("-rdma -RDMA -dapl -DAPL -ib -IB -tmi -TMI -mx -MX -psm -PSM -psm2 -PSM2 -ofi -OFI",
			"choose the fabric with -genv FI_PROVIDER NAME"),
		refused("-export -export-all -ssh -config -sg -show -legacy", forRsh),
	}
}
