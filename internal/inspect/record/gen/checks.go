package main

import (
	"fmt"
	"slices"
	"strings"
)

// This file says what --strict checks in each call, and lists the calls that only its library wraps.

// A check is a way to treat some calls. A collective of calls.go that has no line here is only compared by its name.
type check struct {
	calls   string // names from calls.go, or of further calls if arity is set
	handler string // one of checkHandlers
	// parameters are names from checkParameters for the first of the call's arguments. The others have the names of
	// calls.go.
	parameters string
	arity      int // of the calls, if calls.go lacks them
	forms      forms
}

// checkHandlers are the values of the C enumeration "check", after CHECK_NONE.
var checkHandlers = []parameter{
	{"message", "It sends, receives or both."},
	{"requests", "It acts on requests."},
	{"peek", "It tests requests, but leaves them."},
	{"plain", "It is a collective that has no data."},
	{"reduction", "It is a collective in which all members give the same count and type."},
	{"gather", "It is a collective in which all members send to the root."},
	{"scatter", "It is a collective in which the root sends to all members."},
	{"allgather", "It is a collective in which all members send the same to all."},
	{"alltoall", "It is a collective in which all members send something else to each."},
	{"local", "It only makes or frees an object."},
}

var checkParameters = strings.Fields(`sendbuf sendcount sendcounts sendtype sendtypes
	recvbuf recvcount recvcounts recvtype recvtypes peeked_count peeked_requests
	new_window new_type new_group new_operator freed_window freed_type freed_group freed_operator`)

const (
	send    = "sendbuf sendcount sendtype"
	receive = "recvbuf recvcount recvtype"
	peeked  = "peeked_count peeked_requests"

	sendMany    = "sendbuf sendcounts _ sendtype"
	receiveMany = "recvbuf recvcounts _ recvtype"
)

var checks = []check{
	{calls: "Send Rsend Ssend Bsend Isend Irsend Issend Ibsend", handler: "message", parameters: send},
	{calls: "Send_init Rsend_init Ssend_init Bsend_init", handler: "message", parameters: send},
	{calls: "Recv Irecv Recv_init", handler: "message", parameters: receive},
	{calls: "Sendrecv Isendrecv", handler: "message", parameters: send + " _ _ " + receive},
	{calls: "Sendrecv_replace Isendrecv_replace", handler: "message", parameters: send},
	{calls: "Mprobe Improbe", handler: "message"},
	{calls: "Start Startall Wait Waitall Waitany Waitsome Test Testall Testany Testsome", handler: "requests"},
	{calls: "Cancel Request_free", handler: "requests"},
	{calls: "Request_get_status", handler: "peek"},

	{calls: "Bcast Ibcast", handler: "reduction", parameters: send},
	{calls: "Reduce Ireduce Allreduce Iallreduce", handler: "reduction", parameters: "sendbuf _ sendcount sendtype"},
	{calls: "Scan Iscan Exscan Iexscan", handler: "reduction", parameters: "sendbuf _ sendcount sendtype"},
	{calls: "Reduce_scatter_block Ireduce_scatter_block", handler: "reduction", parameters: "_ _ sendcount sendtype"},
	{calls: "Reduce_scatter Ireduce_scatter", handler: "reduction", parameters: "_ _ sendcounts sendtype"},
	{calls: "Gather Igather", handler: "gather", parameters: send + " " + receive},
	{calls: "Gatherv Igatherv", handler: "gather", parameters: send + " " + receiveMany},
	{calls: "Scatter Iscatter", handler: "scatter", parameters: send + " " + receive},
	{calls: "Scatterv Iscatterv", handler: "scatter", parameters: sendMany + " " + receive},
	{calls: "Allgather Iallgather", handler: "allgather", parameters: send + " " + receive},
	{calls: "Allgatherv Iallgatherv", handler: "allgather", parameters: send + " " + receiveMany},
	{calls: "Alltoall Ialltoall", handler: "alltoall", parameters: send + " " + receive},
	{calls: "Alltoallv Ialltoallv", handler: "alltoall", parameters: sendMany + " " + receiveMany},
	{
		calls: "Alltoallw Ialltoallw", handler: "alltoall",
		parameters: "sendbuf sendcounts _ sendtypes recvbuf recvcounts _ recvtypes",
	},

	{calls: "Win_create Win_allocate Win_allocate_shared", handler: "plain", parameters: "_ _ _ _ _ new_window"},
	{calls: "Win_create_dynamic", handler: "plain", parameters: "_ _ new_window"},
	{calls: "Win_free", handler: "local", parameters: "freed_window"},
	{calls: "Comm_create_group Comm_free Comm_disconnect File_close", handler: "local"},
	{calls: "Type_free", handler: "local", parameters: "freed_type"},
	{calls: "Op_create", handler: "local", parameters: "_ _ new_operator"},

	// Only the library for --strict wraps these.
	makes("new_type", 2, plain, "Type_dup"),
	makes("new_type", 3, largeCount, "Type_contiguous"),
	makes("new_type", 4, largeCount, "Type_create_resized"),
	makes("new_type", 5, largeCount, "Type_vector Type_create_hvector Type_indexed Type_create_hindexed"),
	makes("new_type", 5, largeCount, "Type_create_indexed_block Type_create_hindexed_block Type_create_struct"),
	makes("new_type", 7, largeCount, "Type_create_subarray"),
	makes("new_type", 10, largeCount, "Type_create_darray"),
	makes("new_group", 2, plain, "Comm_group Comm_remote_group Win_get_group File_get_group"),
	makes("new_group", 3, plain, "Group_union Group_intersection Group_difference"),
	makes("new_group", 4, plain, "Group_incl Group_excl Group_range_incl Group_range_excl"),
	{calls: "Group_free", handler: "local", parameters: "freed_group", arity: 1},
	{calls: "Op_free", handler: "local", parameters: "freed_operator", arity: 1},
	{calls: "Request_get_status_all", handler: "peek", parameters: peeked, arity: 4},
	{calls: "Request_get_status_any Request_get_status_some", handler: "peek", parameters: peeked, arity: 5},
}

// makes returns the check of further calls whose last argument points to a new object.
func makes(object string, arity int, f forms, calls string) check {
	return check{calls, "local", strings.Repeat(ignored+" ", arity-1) + object, arity, f}
}

// strictCalls returns the calls that only the library for --strict wraps.
func strictCalls() (further []call) {
	for _, c := range checks {
		for name := range strings.FieldsSeq(c.calls) {
			if c.arity > 0 {
				further = append(further, call{name, c.forms, "passed", strings.Repeat(ignored+" ", c.arity)})
			}
		}
	}
	return further
}

func checkChecks(checks []check) error {
	all := slices.Concat(calls, strictCalls())
	for _, c := range checks {
		names := strings.Fields(c.parameters)
		for name := range strings.FieldsSeq(c.calls) {
			i := slices.IndexFunc(all, func(known call) bool { return known.name == name })
			if i < 0 || len(names) > len(all[i].parameterNames()) {
				return fmt.Errorf("the check of MPI_%s is for no call, or has more parameters than that", name)
			}
		}
		for _, name := range names {
			if name != ignored && !slices.Contains(checkParameters, name) {
				return fmt.Errorf("the check of %s has the unknown parameter %q", c.calls, name)
			}
		}
	}
	return nil
}

// checkOf returns a call's line in checks. A collective on a communicator has one by default.
func checkOf(c call) (found check, exists bool) {
	i := slices.IndexFunc(checks, func(k check) bool { return slices.Contains(strings.Fields(k.calls), c.name) })
	if i >= 0 {
		return checks[i], true
	}
	role := roles[slices.IndexFunc(roles, func(r role) bool { return r.name == c.role })]
	return check{handler: "plain"}, role.family == collective && c.has("comm")
}

func checksInC() []byte {
	o := newHeader("What --strict checks in each call. The source is gen/checks.go.")
	o.line("\nenum check_kind {\n\tCHECK_NONE,")
	for _, h := range checkHandlers {
		o.line("\tCHECK_%s, // %s", strings.ToUpper(h.name), h.doc)
	}
	o.line("};\n\nenum check_parameter {")
	for _, name := range checkParameters {
		o.line("\tC_%s,", name)
	}
	o.line("\tCHECK_PARAMETER_COUNT\n};\n")
	o.line("static const struct check {\n\tuint8_t kind;\n\tuint8_t position[CHECK_PARAMETER_COUNT]; // as in " +
		"a signature")
	o.line("} checks[OP_COUNT] = {")
	for _, c := range slices.Concat(calls, strictCalls()) {
		k, exists := checkOf(c)
		if !exists {
			continue
		}
		var positions []string
		for i, name := range strings.Fields(k.parameters) {
			if name != ignored {
				positions = append(positions, fmt.Sprintf("[C_%s] = %d", name, i+1))
			}
		}
		o.line("\t[OP_%s] = {CHECK_%s, {", c.name, strings.ToUpper(k.handler))
		o.fill("\t\t", ", ", positions)
		o.line("\t}},")
	}
	o.line("};")
	return o.bytes()
}
