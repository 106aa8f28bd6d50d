package main

import (
	"slices"
	"strings"
)

// This file lists the calls that the recorder wraps. A new call is one line here.
//
// Every call that sends or receives a message must be listed. Otherwise the counts of messages would be wrong, and a
// slow transfer could be taken for a deadlock.

// A call is an MPI function. Every parameter of it must be an integer or a pointer, and it must return an int.
type call struct {
	name       string // without "MPI_"
	forms      forms
	role       string // from roles.go
	parameters string // names from roles.go, in the order of the C prototype
}

// forms says which of a call's symbols are wrapped.
type forms int

const (
	plain      forms = iota // MPI_x and PMPI_x
	largeCount              // those, and also MPI_x_c and PMPI_x_c
)

func (c call) parameterNames() []string { return strings.Fields(c.parameters) }

func (c call) has(parameter string) bool { return slices.Contains(c.parameterNames(), parameter) }

var calls = []call{
	// Start and end.
	{"Init", plain, "init", "_ _"},
	{"Init_thread", plain, "init", "_ _ _ _"},
	{"Finalize", plain, "finalize", ""},
	{"Session_init", plain, "session", "_ _ _"},

	// Calls that give the library a function of the program's.
	{"Abort", plain, "abort", "_ error_code"},
	{"Comm_set_errhandler", plain, "callback", "_ errhandler"},
	{"Win_set_errhandler", plain, "callback", "_ errhandler"},
	{"File_set_errhandler", plain, "callback", "_ errhandler"},
	{"Errhandler_set", plain, "callback", "_ errhandler"},
	{"Comm_create_keyval", plain, "callback", "_ _ _ _"},
	{"Keyval_create", plain, "callback", "_ _ _ _"},
	{"Grequest_start", plain, "callback", "_ _ _ _ _"},
	{"Op_create", largeCount, "callback", "_ _ _"},

	// Names.
	{"Comm_set_name", plain, "set_name", "comm name"},
	{"Win_set_name", plain, "set_name", "comm name"},

	// Point-to-point calls.
	{"Send", largeCount, "message", "_ count type dest send_tag comm"},
	{"Rsend", largeCount, "message", "_ count type dest send_tag comm"},
	{"Ssend", largeCount, "synchronous", "_ count type dest send_tag comm"},
	{"Bsend", largeCount, "buffered", "_ count type dest send_tag comm"},
	{"Recv", largeCount, "message", "_ count type source recv_tag comm status"},
	{"Sendrecv", largeCount, "message", "_ count type dest send_tag _ other_count _ source recv_tag comm status"},
	{"Sendrecv_replace", largeCount, "message", "_ count type dest send_tag source recv_tag comm status"},
	{"Isend", largeCount, "message", "_ count type dest send_tag comm request"},
	{"Irsend", largeCount, "message", "_ count type dest send_tag comm request"},
	{"Issend", largeCount, "synchronous", "_ count type dest send_tag comm request"},
	{"Ibsend", largeCount, "buffered", "_ count type dest send_tag comm request"},
	{"Irecv", largeCount, "message", "_ count type source recv_tag comm request"},
	{"Isendrecv", largeCount, "message", "_ count type dest send_tag _ other_count _ source recv_tag comm request"},
	{"Isendrecv_replace", largeCount, "message", "_ count type dest send_tag source recv_tag comm request"},
	{"Send_init", largeCount, "message", "_ count type dest send_tag comm persistent"},
	{"Rsend_init", largeCount, "message", "_ count type dest send_tag comm persistent"},
	{"Ssend_init", largeCount, "synchronous", "_ count type dest send_tag comm persistent"},
	{"Bsend_init", largeCount, "buffered", "_ count type dest send_tag comm persistent"},
	{"Recv_init", largeCount, "message", "_ count type source recv_tag comm persistent"},
	{"Probe", plain, "probe", "source recv_tag comm _"},
	{"Iprobe", plain, "probe", "source recv_tag comm flag _"},
	{"Mprobe", plain, "message", "source recv_tag comm _ status"},
	{"Improbe", plain, "message", "source recv_tag comm flag _ status"},
	{"Mrecv", largeCount, "other", "_ count type _ _"},

	// Calls on requests.
	{"Start", plain, "start", "requests"},
	{"Startall", plain, "start", "request_count requests"},
	{"Wait", plain, "wait_all", "requests status"},
	{"Waitall", plain, "wait_all", "request_count requests status"},
	{"Waitany", plain, "wait_any", "request_count requests index status"},
	{"Waitsome", plain, "wait_any", "request_count requests outcount indices status"},
	{"Test", plain, "test", "requests flag status"},
	{"Testall", plain, "test", "request_count requests flag status"},
	{"Testany", plain, "test", "request_count requests index flag status"},
	{"Testsome", plain, "test", "request_count requests outcount indices status"},
	{"Request_get_status", plain, "peek", "request_value flag _"},
	{"Cancel", plain, "cancel", "requests"},
	{"Request_free", plain, "free_request", "requests"},

	// Collectives.
	{"Barrier", plain, "of_all", "comm"},
	{"Bcast", largeCount, "from_root", "_ count type root comm"},
	{"Scatter", largeCount, "from_root", "_ root_count root_type _ count type root comm"},
	{"Scatterv", largeCount, "of_some", "_ peer_counts peer_counts _ _ other_count _ root comm"},
	{"Gather", largeCount, "to_root", "_ count type _ root_count root_type root comm"},
	{"Gatherv", largeCount, "of_some", "_ other_count _ _ peer_counts peer_counts _ root comm"},
	{"Reduce", largeCount, "to_root", "_ _ count type operator root comm"},
	{"Allreduce", largeCount, "of_all", "_ _ count type operator comm"},
	{"Allgather", largeCount, "of_all", "_ other_count _ _ count type comm"},
	{"Allgatherv", largeCount, "of_some", "_ other_count _ _ peer_counts peer_counts _ comm"},
	{"Alltoall", largeCount, "of_all", "_ other_count _ _ count type comm"},
	{"Alltoallv", largeCount, "of_some", "_ peer_counts peer_counts _ _ peer_counts peer_counts _ comm"},
	{"Alltoallw", largeCount, "of_some", "_ peer_counts peer_counts _ _ peer_counts peer_counts _ comm"},
	{"Reduce_scatter", largeCount, "of_some", "_ _ member_counts _ operator comm"},
	{"Reduce_scatter_block", largeCount, "of_all", "_ _ count type operator comm"},
	{"Scan", largeCount, "of_some", "_ _ count type operator comm"},
	{"Exscan", largeCount, "of_some", "_ _ count type operator comm"},
	{"Ibarrier", plain, "of_all", "comm request"},
	{"Ibcast", largeCount, "from_root", "_ count type root comm request"},
	{"Iscatter", largeCount, "from_root", "_ root_count root_type _ count type root comm request"},
	{"Iscatterv", largeCount, "of_some", "_ peer_counts peer_counts _ _ other_count _ root comm request"},
	{"Igather", largeCount, "to_root", "_ count type _ root_count root_type root comm request"},
	{"Igatherv", largeCount, "of_some", "_ other_count _ _ peer_counts peer_counts _ root comm request"},
	{"Ireduce", largeCount, "to_root", "_ _ count type operator root comm request"},
	{"Iallreduce", largeCount, "of_all", "_ _ count type operator comm request"},
	{"Iallgather", largeCount, "of_all", "_ other_count _ _ count type comm request"},
	{"Iallgatherv", largeCount, "of_some", "_ other_count _ _ peer_counts peer_counts _ comm request"},
	{"Ialltoall", largeCount, "of_all", "_ other_count _ _ count type comm request"},
	{"Ialltoallv", largeCount, "of_some", "_ peer_counts peer_counts _ _ peer_counts peer_counts _ comm request"},
	{"Ialltoallw", largeCount, "of_some", "_ peer_counts peer_counts _ _ peer_counts peer_counts _ comm request"},
	{"Ireduce_scatter", largeCount, "of_some", "_ _ member_counts _ operator comm request"},
	{"Ireduce_scatter_block", largeCount, "of_all", "_ _ count type operator comm request"},
	{"Iscan", largeCount, "of_some", "_ _ count type operator comm request"},
	{"Iexscan", largeCount, "of_some", "_ _ count type operator comm request"},
	{"Neighbor_allgather", plain, "other", "_ _ _ _ _ _ comm"},
	{"Neighbor_allgatherv", plain, "other", "_ _ _ _ _ _ _ comm"},
	{"Neighbor_alltoall", plain, "other", "_ _ _ _ _ _ comm"},
	{"Neighbor_alltoallv", plain, "other", "_ _ _ _ _ _ _ _ comm"},
	{"Neighbor_alltoallw", plain, "other", "_ _ _ _ _ _ _ _ comm"},

	// Communicators and datatypes.
	{"Comm_dup", plain, "of_some", "comm duplicate"},
	{"Comm_dup_with_info", plain, "of_some", "comm _ duplicate"},
	{"Comm_idup", plain, "of_some", "comm duplicate request"},
	{"Comm_idup_with_info", plain, "of_some", "comm _ duplicate request"},
	{"Comm_split", plain, "of_all", "comm _ _ new_comm"},
	{"Comm_split_type", plain, "of_some", "comm _ _ _ new_comm"},
	{"Comm_create", plain, "of_some", "comm _ new_comm"},
	{"Cart_create", plain, "of_some", "comm _ _ _ _ new_comm"},
	{"Cart_sub", plain, "of_some", "comm _ new_comm"},
	{"Graph_create", plain, "of_some", "comm _ _ _ _ new_comm"},
	{"Dist_graph_create", plain, "of_some", "comm _ _ _ _ _ _ _ new_comm"},
	{"Dist_graph_create_adjacent", plain, "of_some", "comm _ _ _ _ _ _ _ _ new_comm"},
	{"Intercomm_merge", plain, "of_some", "comm _ new_comm"},
	{"Intercomm_create", plain, "intercomm", "comm _ _ _ _ new_comm"},
	{"Comm_create_group", plain, "other", "comm _ group_tag new_comm"},
	{"Comm_spawn", plain, "outside", "_ _ _ _ _ _ _ _"},
	{"Comm_spawn_multiple", plain, "outside", "_ _ _ _ _ _ _ _ _"},
	{"Comm_accept", plain, "outside", "_ _ _ _ _"},
	{"Comm_connect", plain, "outside", "_ _ _ _ _"},
	{"Comm_free", plain, "free_comm", "freed_comm"},
	{"Comm_disconnect", plain, "free_comm", "freed_comm"},
	{"Type_free", plain, "free_type", "_"},

	// Windows.
	{"Win_create", largeCount, "of_some", "_ _ other_count _ comm duplicate"},
	{"Win_allocate", largeCount, "of_some", "_ other_count _ comm _ duplicate"},
	{"Win_allocate_shared", largeCount, "of_some", "_ other_count _ comm _ duplicate"},
	{"Win_create_dynamic", plain, "of_some", "_ comm duplicate"},
	{"Win_fence", plain, "of_some", "_ comm"},
	{"Win_free", plain, "of_some", "freed_comm"},
	{"Win_post", plain, "expose", "group _ comm"},
	{"Win_wait", plain, "end_expose", "comm"},
	{"Win_test", plain, "end_expose", "comm flag"},
	{"Win_start", plain, "access", "group _ comm"},
	{"Win_complete", plain, "end_access", "comm"},
	{"Win_lock", plain, "lock", "lock_type target _ comm"},
	{"Win_lock_all", plain, "lock", "_ comm"},
	{"Win_unlock", plain, "unlock", "target comm"},
	{"Win_unlock_all", plain, "unlock", "comm"},
	{"Win_flush", plain, "flush", "_ comm"},
	{"Win_flush_all", plain, "flush", "comm"},
	{"Win_flush_local", plain, "flush", "_ comm"},
	{"Win_flush_local_all", plain, "flush", "comm"},

	// Files.
	{"File_open", plain, "file_all", "comm _ _ _ new_file"},
	{"File_close", plain, "file_all", "closed_file"},
	{"File_set_view", plain, "file_all", "file _ _ _ _ _"},
	{"File_set_size", plain, "file_all", "file _"},
	{"File_preallocate", plain, "file_all", "file _"},
	{"File_sync", plain, "file_all", "file"},
	{"File_read_all", largeCount, "file_all", "file _ other_count _ _"},
	{"File_read_at_all", largeCount, "file_all", "file _ _ other_count _ _"},
	{"File_read_ordered", largeCount, "file_all", "file _ other_count _ _"},
	{"File_write_all", largeCount, "file_all", "file _ other_count _ _"},
	{"File_write_at_all", largeCount, "file_all", "file _ _ other_count _ _"},
	{"File_write_ordered", largeCount, "file_all", "file _ other_count _ _"},
	{"File_read", largeCount, "file_own", "_ _ count type _"},
	{"File_read_at", largeCount, "file_own", "_ _ _ count type _"},
	{"File_write", largeCount, "file_own", "_ _ count type _"},
	{"File_write_at", largeCount, "file_own", "_ _ _ count type _"},
}
