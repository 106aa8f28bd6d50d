package main

import "slices"

// This file gives the layout of the page that a rank shares with its agent. Names are those of the C. The Go has
// them in camel case.

// A constant is a number that both languages need.
type constant struct {
	name  string
	value int
	doc   string
}

var constants = []constant{
	{"page_format", 6, "The first word of a page. It must change whenever the layout does."},
	{"max_threads", 64, "The number of slots for threads that call MPI."},
	{"max_init_threads", 32, "The number of threads that are noted as having appeared during MPI_Init."},
	{"recent_calls", 16, "The length of each thread's ring of calls."},
	{"max_probes", 4, "The number of different probes that are kept for a thread that polls."},
	{"max_comms", 2048, "The number of slots for communicators."},
	{"recent_runs", 32, "The length of each communicator's ring of runs."},
	{"max_marks", 40, "The number of hashes that are kept for a communicator."},
	{"max_requests", 8192, "The number of slots for requests."},
	{"max_channels", 16384, "The number of slots for channels."},
	{"tag_buckets", 8, "The number of channels to one peer. It must equal evidence.Buckets."},
	{"script_end_bytes", 16384, "The room for how a Python script has ended."},
	{"library_bytes", 256, "The room for the MPI library's description of itself."},
	{"name_bytes", 32, "The room for the name of a communicator."},
	{"max_locks", 16, "The number of locks on windows that are noted."},
	{"recent_stacks", 8, "The length of the ring of the stacks from which collectives were called."},
	{"stack_words", 192, "The number of words that are kept of each of those stacks."},
	{"max_python_places", 1024, "The number of places in Python that are noted."},
	{"function_letters", 56, "The room for the name of a Python function."},
	{"file_letters", 192, "The room for the path of a Python file."},
	{"max_findings", 256, "The number of different errors that the checks of --strict note."},
	{"max_registers", 32, "The room for registers in a notice."},
	{"hold_seconds", 3, "The longest that a rank waits for the agent after a notice."},
	{"question_seconds", 30, "Likewise after a question, which may take reading a large program."},
	{"floating", 0x100, "The flag in a run's operands for floating-point numbers."},
	{"integers", 0x200, "The flag in a run's operands for integers."},
	{"world_slot", 1, "The slot of MPI_COMM_WORLD, and also its id."},
	{"wildcard", -1, "Any source or any tag. It must equal evidence.Any."},
	{"nobody", -2, "No peer or no root. It must equal evidence.Nobody."},
}

// An enumeration is a set of values that a field of the page can have. The field is 32 bits wide.
type enumeration struct {
	name   string
	first  int // the number of the first value
	values []string
	doc    string
}

var enumerations = []enumeration{
	{
		"stage", 1, []string{"stage_starting", "stage_running", "stage_finalizing", "stage_finalized"},
		"How far the rank has come between MPI_Init and the end of MPI_Finalize.",
	},
	{
		"stop_reason", 0, []string{"stop_none", "stop_session", "stop_signal", "stop_stack_switch", "stop_bypass"},
		"Why calls are no longer recorded.",
	},
	{
		"notice_kind", 1, []string{"notice_signal", "notice_exit", "notice_abort", "notice_finding", "notice_question"},
		"How a rank is about to fail. The last two are from the checks of --strict, and are no failures.",
	},
	{
		"reason", 1, []string{
			"different_calls", "different_roots", "different_sizes", "different_operators", "different_types",
			"different_pair_sizes", "different_pair_types", "collective_not_made", "message_type", "never_received",
			"never_completed", "overwritten", "buffer_changed", "receives_overlap", "never_freed",
		},
		"What is wrong, in a finding.",
	},
	{
		"request_state", 0, []string{"request_unused", "request_idle", "request_active", "request_cancelled"},
		"The state of a request's slot. An idle request is persistent, and has not been started.",
	},
	{
		"operator", 0, []string{
			"operator_none", "operator_max", "operator_min", "operator_sum", "operator_prod", "operator_land",
			"operator_band", "operator_lor", "operator_bor", "operator_lxor", "operator_bxor", "operator_maxloc",
			"operator_minloc", "operator_own",
		},
		"The operator of a reduction. The predefined ones have the numbers of Open MPI's Fortran handles.",
	},
}

// A structure is a C struct, and the Go struct with the same layout. It must need no padding but what it declares.
type structure struct {
	name   string
	doc    string
	fields []field
	goName string // if it is not name in camel case
	goOnly bool   // the C has no use for it
}

// A field is a member of a structure.
type field struct {
	name string // "padding" for one that only fills a gap
	// kind is a Go integer type, "byte", an enumeration or an earlier structure. For an array, the name of a constant
	// follows in brackets.
	kind string
	doc  string
}

// commonHeader is how a page begins, whether the recorder has made it or a rank of the Go package.
var commonHeader = []field{
	{"format", "uint32", ""},
	{"stage", "stage", ""},
	{"steps", "uint64", "It rises with every call but a poll that finds nothing."},
	{"polls", "uint64", "The number of polls that have found nothing."},
	{"pid", "int32", "The process's id in its own namespace, which may not be the agent's."},
	{"size", "int32", "The size of MPI_COMM_WORLD."},
}

var structures = []structure{
	{
		name: "call",
		doc: "The record of one MPI call. Peers are comm ranks. In an intercommunicator, the comm ranks of the " +
			"second group follow those of the first.",
		fields: []field{
			{"op", "uint16", "The index of the call in the table of calls."},
			{"comm", "uint16", "The communicator's slot, or 0 if it is not known."},
			{"dest", "int32", ""},
			{"send_tag", "int32", ""},
			{"source", "int32", ""},
			{"recv_tag", "int32", ""},
			{"root", "int32", ""},
			{"bytes", "int64", "The size of the data, or -1 if it is not known."},
			{"number", "uint64", "The number of a collective on its communicator, or of a send on its channel. " +
				"For a persistent receive it is 1 once that has been started."},
			{"order", "uint64", "The header's steps when the call began."},
			{"caller", "uint64", "The address that the call returns to."},
			{"site", "uint64", "The program's own place, if caller is in a language's bindings, and otherwise 0."},
		},
	},
	{
		name: "thread",
		doc:  "The slot of a thread that has called MPI.",
		fields: []field{
			{"tid", "int32", ""},
			{"in_call", "uint32", "It is 1 while the thread is in the call at index call_count of its ring."},
			{"untracked", "uint32", "It is 1 if the thread also waits for requests that have no slot."},
			{"probe_count", "uint32", "The number of probes that are in use."},
			{"call_count", "uint64", "The number of calls that have returned."},
			{"polls", "uint64", "The number of polls that have found nothing, since polled_at."},
			{"polled_at", "uint64", "The header's steps during those polls."},
			{"frame", "uint64", "An address on the thread's stack, within the frames of the wrapper that it is in."},
			{"last_poll", "call", "Only its op and its caller are set."},
			{"probes", "call[max_probes]", "What the probes among those polls have looked for."},
			{"calls", "call[recent_calls]", "A ring of the latest calls."},
		},
	},
	{
		name: "request",
		doc:  "The slot of an MPI request.",
		fields: []field{
			{"call", "call", "The call that has made the request."},
			{"state", "request_state", ""},
			{"waiter", "uint32", "One more than the slot of the thread that last waited for the request."},
			{"waited_at", "uint64", "The header's steps at that time, which tell whether that wait still lasts."},
		},
	},
	{
		name: "run",
		doc:  "A series of collectives on one communicator that agree in call, root, size, operands and place.",
		fields: []field{
			{"from", "uint64", "The number of the first."},
			{"bytes", "int64", ""},
			{"place", "uint64", "The call's site, or else its caller."},
			{"root", "int32", ""},
			{"op", "uint16", ""},
			{"operands", "uint16", "The operator of a reduction, perhaps with the flag floating."},
		},
	},
	{
		name: "comm",
		doc:  "The slot of a communicator, a window or a file.",
		fields: []field{
			{"id", "uint64", "It is the same on all members, and 0 while the slot is being filled."},
			{"made_by", "uint32", "The op of the call that has made it."},
			{"size", "int32", ""},
			{"rank", "int32", "This process's comm rank."},
			{"split", "int32", "The size of an intercommunicator's first group, or else 0."},
			{"lossy", "uint16", "It is 1 if the channels of this communicator may have missed a message."},
			{"miscounted", "uint16", "It is 1 if count may differ from the library's own count."},
			{"hash", "uint32", "A hash of all collectives so far."},
			{"count", "uint64", "The number of collectives that have begun."},
			{"failed_at", "uint64", "The number of the collective whose failure has first set miscounted, or 0."},
			{"made_at", "uint64", "The place of the call that has made it, as in a run."},
			{"name", "byte[name_bytes]", "The start of the name that the program has given it."},
			{"run_count", "uint64", ""},
			{"operand_hash", "uint64", "A hash of the operands of all collectives so far."},
			{"marks", "uint32[max_marks]", "The hash after 1, 2, 4, 8 ... collectives."},
			{"runs", "run[recent_runs]", "A ring of the latest runs."},
		},
	},
	{
		name: "tally",
		doc: "A count of messages, with the sums of their tags and of the tags' squares. It takes the same room " +
			"for any number of tags, yet the difference between a sender's and a receiver's gives the tag of what " +
			"has not been received. The sums wrap around.",
		fields: []field{
			{"count", "uint64", ""},
			{"sum", "uint64", ""},
			{"squares", "uint64", ""},
		},
	},
	{
		name: "channel",
		doc:  "The messages to and from one peer whose tags leave one remainder, the bucket.",
		fields: []field{
			{"comm", "uint16", "The communicator's slot, or 0 if the channel is not in use."},
			{"bucket", "uint16", ""},
			{"peer", "int32", ""},
			{"sent", "tally", ""},
			{"received", "tally", ""},
		},
	},
	{
		name: "window_lock",
		doc:  "A lock on a window that the rank has asked for and has not released.",
		fields: []field{
			{"comm", "uint16", "The window's slot, or 0 if this entry is not in use."},
			{"exclusive", "uint16", ""},
			{"target", "int32", "A comm rank, or wildcard for all."},
			{"place", "uint64", "As in a run."},
		},
	},
	{
		name: "stack_copy",
		doc:  "The top of the stack at the start of a collective, from which the agent can find its callers.",
		fields: []field{
			{"number", "uint64", "The collective's number, or 0 while this entry is being filled."},
			{"comm", "uint64", "The communicator's id."},
			{"pc", "uint64", "This and the next two are the registers of the innermost frame."},
			{"sp", "uint64", ""},
			{"fp", "uint64", ""},
			{"word_count", "uint64", ""},
			{"words", "uint64[stack_words]", "The stack from sp upward."},
		},
	},
	{
		name: "python_place",
		doc:  "A place in Python, which may have to be named after the interpreter has ended. Its letters are UTF-16.",
		fields: []field{
			{"site", "uint64", "It is 0 while the entry is not in use."},
			{"line", "int64", ""},
			{"function", "uint16[function_letters]", ""},
			{"file", "uint16[file_letters]", "The end of the path, if that is too long."},
		},
	},
	{
		name: "party",
		doc:  "One of the two calls of a finding.",
		fields: []field{
			{"place", "uint64", "As in a run."},
			{"bytes", "int64", "The size of its data, or -1."},
			{"rank", "int32", "The world rank that has made it."},
			{"peer", "int32", "The root of a collective, the world rank of a message's other end, wildcard or nobody."},
			{"tag", "int32", ""},
			{"operator", "operator", ""},
			{"call", "byte[name_bytes]", "Without \"MPI_\". It is empty if the finding has no such party."},
			{"datatype", "byte[name_bytes]", "The name of the basic type of its data, if they all have one."},
		},
	},
	{
		name: "finding",
		doc:  "An error that the checks of --strict have found.",
		fields: []field{
			{"reason", "reason", ""},
			{"is_fatal", "uint32", "It is 1 if the program cannot go on rightly, so that the rank waits to be ended."},
			{"count", "uint64", "How often it has happened, by the one rank that counts it."},
			{"first", "party", ""},
			{"second", "party", ""},
		},
	},
	{
		name: "header",
		doc:  "The start of the recorder's page.",
		fields: slices.Concat(commonHeader, []field{
			{"thread_multiple", "uint32", "It is 1 if the thread level is MPI_THREAD_MULTIPLE."},
			{"lossy", "uint32", "It is 1 if a message may have been missed, on any communicator."},
			{"thread_slots", "uint32", "This and the next three count the slots of a table that have ever been used."},
			{"comm_slots", "uint32", ""},
			{"request_slots", "uint32", ""},
			{"channel_slots", "uint32", ""},
			{"stopped", "stop_reason", ""},
			{"callbacks", "uint32", "It is 1 if the program has given the library a function of its own."},
			{"single_threaded", "uint32", "It is 1 if the process had one thread when it called MPI_Init."},
			{"init_threads", "int32[max_init_threads]", "The threads that have appeared during MPI_Init."},
			{"finalizer", "int32", "The thread that has called MPI_Finalize."},
			{"cleaned_up", "uint32", "It is 1 once MPI_Finalize has run the program's last clean-up function."},
			{"finding_count", "uint32", "It may exceed max_findings, and then the rest are lost."},
			{"finalize_caller", "uint64", "The address that MPI_Finalize returns to."},
			{"finalize_frame", "uint64", "An address within the frames of its wrapper."},
			{"library", "byte[library_bytes]", "The start of what MPI_Get_library_version returns."},
		}),
	},
	{
		name: "notice",
		doc:  "What a rank that is about to fail sends to the agent. It is a message, and no part of the page.",
		fields: []field{
			{"format", "uint32", "That of the page."},
			{"kind", "notice_kind", ""},
			{"tid", "int32", ""},
			{"is_first_thread", "uint32", ""},
			{"status", "int32", "That of exit, or the code of MPI_Abort."},
			{"signal", "int32", ""},
			{"code", "int32", "The signal's si_code."},
			{"sender", "int32", "The other process that has sent the signal, if any, or -1 if it has no id here."},
			{"address", "uint64", "The address of a fault."},
			{"pc", "uint64", "An address within the instruction that has failed, or that has made the call."},
			{"known", "uint64", "A bit for each of the registers."},
			{"registers", "uint64[max_registers]", "By their DWARF numbers."},
		},
	},
	{
		name:   "go_header",
		doc:    "The start of the page of a rank of the Go package. It must agree with mpi/internal/core.",
		goOnly: true,
		fields: slices.Concat(commonHeader, []field{
			{"report_length", "uint32", "The length of the rank's report of its state, or 0 while there is none."},
			{"padding", "uint32", ""},
			{"shows_waits", "uint32", "It is 1 if the rest is kept up. mpi/internal/core/waits.go explains that."},
			{"waiters", "uint32", ""},
			{"peer", "int32", ""},
			{"has_polled", "uint32", ""},
			{"calls", "uint64", ""},
			{"failed_tests", "uint64", ""},
			{"caller", "uint64", ""},
			{"call", "byte[name_bytes]", ""},
		}),
	},
	{
		name:   "page",
		goName: "pageLayout",
		doc:    "The recorder's page. Slot 0 stands for none in the tables of communicators, requests and channels.",
		fields: []field{
			{"head", "header", ""},
			{"locks", "window_lock[max_locks]", ""},
			{"stacks", "stack_copy[recent_stacks]", ""},
			{"threads", "thread[max_threads]", ""},
			{"comms", "comm[max_comms]", ""},
			{"requests", "request[max_requests]", ""},
			{"channels", "channel[max_channels]", ""},
			{"script_end", "byte[script_end_bytes]", "Python writes this at its exit. See script_end.h."},
			{"python_places", "python_place[max_python_places]", "A hash table by site."},
			{"findings", "finding[max_findings]", ""},
		},
	},
}
