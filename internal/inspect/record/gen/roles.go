package main

// This file lists the roles that a call can have, and the names that its parameters can have.
//
// A new role is a line in roles. If none of the handlers suits it, it also needs a function in the C.

// A role says how the recorder treats a call, and what the call means to a diagnosis.
type role struct {
	name    string
	handler handler
	family  family
	doc     string

	// The following name constants of evidence.Kind. An empty one stands for the default.
	wait     string // what ends a wait in the call; by default ForAll
	send     string // what its send is; by default Send
	receive  string // what its receive is; by default Receive
	atRoot   string // what a collective is on its root; by default OfSome
	atOthers string // what a collective is on the other members; by default OfSome

	// needsData says that atRoot and atOthers hold only for a collective with data, since a library may skip one that
	// has none.
	needsData bool
}

// A handler is the C function that serves the calls of a role.
type handler struct {
	function string
	// isDirect says that the function takes only the invocation, and runs at any time. The others also take the
	// thread's slot and the call's record, and run only while calls are recorded.
	isDirect bool
}

func direct(function string) handler { return handler{function: function, isDirect: true} }

func recorded(function string) handler { return handler{function: function} }

// defaultHandler counts a collective, and of any other call notes only that it is under way.
const defaultHandler = "record_generic"

// A family is roles that the C treats alike in places, by a generated function is_FAMILY. They must be neighbours in
// the table, because that function compares with the first and the last.
type family string

const (
	requestCall family = "request_call"
	collective  family = "collective"
	epochCall   family = "epoch_call"
)

var roles = []role{
	{name: "init", handler: direct("initialize"), doc: "It initializes MPI."},
	{name: "finalize", handler: direct("finalize"), doc: "It finalizes MPI."},
	{name: "session", handler: direct("open_session"), doc: "It opens a session, which stops the recording."},
	{name: "abort", handler: direct("abort_job"), doc: "It ends the job."},
	{name: "callback", handler: direct("register_callback"), doc: "It may give the library a function to call."},

	{name: "message", handler: recorded("record_message"), doc: "It makes a standard send, a receive or both."},
	{name: "synchronous", handler: recorded("record_message"), send: "Synchronous", doc: "Its send needs a receive."},
	{name: "buffered", handler: recorded("record_message"), send: "Buffered", doc: "Its send needs no receive."},
	{name: "probe", handler: recorded("record_message"), receive: "Probe", doc: "It finds a message, but leaves it."},

	{name: "start", handler: recorded("record_request_change"), family: requestCall, doc: "It starts requests."},
	{name: "wait_all", handler: recorded("record_wait"), family: requestCall, doc: "It waits for all its requests."},
	{
		name: "wait_any", handler: recorded("record_wait"), family: requestCall, wait: "ForAny",
		doc: "It waits for any of its requests.",
	},
	{name: "test", handler: recorded("record_wait"), family: requestCall, doc: "It tests requests."},
	{name: "peek", handler: recorded("record_wait"), family: requestCall, doc: "It tests a request, but leaves it."},
	{name: "cancel", handler: recorded("record_request_change"), family: requestCall, doc: "It cancels a request."},
	{name: "free_request", handler: recorded("record_request_change"), family: requestCall, doc: "It frees a request."},

	{
		name: "of_all", family: collective, atRoot: "OfAll", atOthers: "OfAll", needsData: true,
		doc: "It is a collective in which every member waits for all others.",
	},
	{
		name: "from_root", family: collective, atOthers: "OfRoot", needsData: true,
		doc: "It is a collective in which the other members wait for the root.",
	},
	{
		name: "to_root", family: collective, atRoot: "OfAll", needsData: true,
		doc: "It is a collective in which the root waits for all other members.",
	},
	{name: "of_some", family: collective, doc: "It is a collective in which no member is sure to wait."},
	{
		name: "intercomm", family: collective, atRoot: "OfTwoGroups", atOthers: "OfTwoGroups",
		doc: "It is a collective that joins two groups, and so also waits for the other.",
	},
	{name: "file_all", family: collective, atRoot: "OfFile", atOthers: "OfFile", doc: "It is a collective on a file."},

	{name: "expose", handler: recorded("record_epoch"), family: epochCall, doc: "It begins an exposure epoch."},
	{name: "end_expose", handler: recorded("record_epoch"), family: epochCall, doc: "It ends an exposure epoch."},
	{name: "access", handler: recorded("record_epoch"), family: epochCall, doc: "It begins an access epoch."},
	{name: "end_access", handler: recorded("record_epoch"), family: epochCall, doc: "It ends an access epoch."},

	{name: "lock", handler: recorded("record_lock"), doc: "It locks a window."},
	{name: "flush", doc: "It completes the accesses to a window that is locked."},
	{name: "unlock", handler: recorded("record_lock"), doc: "It unlocks a window."},

	{name: "set_name", handler: direct("set_name"), doc: "It names a communicator or a window."},
	{name: "free_comm", doc: "It frees a communicator."},
	{name: "free_type", handler: direct("free_type"), doc: "It frees a datatype."},
	{name: "file_own", wait: "ForFile", doc: "It reads or writes a file, independently of other ranks."},
	{name: "outside", wait: "ForOutsiders", doc: "It waits for processes of another job."},
	{name: "passed", handler: direct("forward"), doc: "It is not recorded, and is wrapped only under --strict."},
	{name: "other", doc: "It may wait, for ranks that the recorder cannot name."},
}

// A parameter is a name by which the C finds an argument of a call, wherever that call has it.
type parameter struct{ name, doc string }

// ignored stands in a call's line for a parameter that the recorder only passes on.
const ignored = "_"

var parameters = []parameter{
	{"comm", "The communicator or the window that the call is made on."},
	{"file", "The file that the call is made on."},
	{"freed_comm", "A pointer to the communicator or the window that the call frees."},
	{"closed_file", "A pointer to the file that the call closes."},
	{"duplicate", "A pointer to a new communicator or window that has the members of comm."},
	{"new_comm", "A pointer to a new communicator that may have other members than comm."},
	{"new_file", "A pointer to the file that the call opens."},
	{"count", "The number of elements, from which the call's size is recorded."},
	{"type", "The datatype of those elements."},
	{"root_count", "What the root has in place of count."},
	{"root_type", "What the root has in place of type."},
	{"root", "The root of a collective."},
	{"operator", "The operator of a reduction."},
	{"other_count", "A number of elements or bytes that is not recorded."},
	{"peer_counts", "An array with a count or a displacement for each peer."},
	{"member_counts", "An array with a count for each member of the caller's own group."},
	{"dest", "The rank that the call sends to."},
	{"send_tag", "The tag that it sends."},
	{"source", "The rank that the call receives from."},
	{"recv_tag", "The tag that it receives."},
	{"status", "A pointer to a status, or to an array of them."},
	{"group_tag", "The tag of MPI_Comm_create_group."},
	{"group", "The peers of an epoch."},
	{"lock_type", "Whether a lock is exclusive or shared."},
	{"target", "The rank whose part of a window is locked."},
	{"name", "The name that the call sets."},
	{"error_code", "The code that the job is to end with."},
	{"errhandler", "The error handler that the call sets."},
	{"request", "A pointer to the active request that the call returns."},
	{"persistent", "A pointer to the persistent request that the call returns."},
	{"request_value", "A request that is passed by value."},
	{"request_count", "The length of requests. A call without it takes one request."},
	{"requests", "The array of requests that the call acts on."},
	{"flag", "A pointer to the flag by which a poll reports success."},
	{"index", "A pointer to the index of the request that has completed."},
	{"outcount", "A pointer to the number of requests that have completed."},
	{"indices", "The array of their indexes."},
}
