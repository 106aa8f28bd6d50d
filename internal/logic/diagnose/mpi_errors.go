package diagnose

import "strings"

// This file names the error with which an MPI library has aborted a job.

// An mpiError is one of MPI's classes of errors, with its number in each family of libraries.
type mpiError struct {
	name           string
	openMPI, mpich int
	meaning        string
	advice         string
}

func mpiErrors() []mpiError {
	return []mpiError{
		{"BUFFER", 1, 1, "an invalid buffer", "Check that the buffer is allocated, and that the send and receive " +
			"buffers are not the same. To work in place, pass MPI_IN_PLACE."},
		{"COUNT", 2, 2, "an invalid count", "Print the count before that call. " +
			"One that is negative may have overflowed, since an int holds only 2,147,483,647."},
		{"TYPE", 3, 3, "an invalid datatype", "Check that the datatype is committed, and has not been freed."},
		{"TAG", 4, 4, "an invalid tag", "A tag must not be negative. Only those up to 32,767 work with every library."},
		{"COMM", 5, 5, "an invalid communicator",
			"Check that the communicator is not MPI_COMM_NULL, and has not been freed."},
		{"RANK", 6, 6, "an invalid rank", "Print the rank that the call names. It must be at least 0, and less than " +
			"the communicator's size. For a neighbour that does not exist, pass MPI_PROC_NULL."},
		{"REQUEST", 7, 19, "an invalid request", "Set each request that is not in use to MPI_REQUEST_NULL."},
		{"ROOT", 8, 7, "an invalid root", "The root must be at least 0, and less than the communicator's size."},
		{"GROUP", 9, 8, "an invalid group", ""},
		{"OP", 10, 9, "an operator that does not suit the datatype", ""},
		{"TOPOLOGY", 11, 10, "a communicator without the right topology", ""},
		{"DIMS", 12, 11, "invalid dimensions", ""},
		{"ARG", 13, 12, "an invalid argument", ""},
		{"TRUNCATE", 15, 14, "a message that is longer than its buffer", "Make the counts and types of the sender " +
			"and the receiver agree. MPI_Probe and MPI_Get_count tell the length of a message."},
		{"OTHER", 16, 15, "an error of no particular class", ""},
		{"INTERN", 17, 16, "an internal error of the library", ""},
		{"IN_STATUS", 18, 17, "an error in one of its requests", ""},
		{"NO_MEM", 39, 34, "a lack of memory", ""},
		{"RMA_CONFLICT", 46, 49, "accesses to a window that conflict", ""},
		{"RMA_SYNC", 47, 50, "an access to a window outside an epoch", ""},
		{"SPAWN", 50, 42, "processes that could not be spawned", ""},
		{"WIN", 53, 45, "an invalid window", ""},
		{"RMA_RANGE", 68, 55, "an access outside the window", ""},
	}
}

// findMPIError takes the library's name, and the code of its abort. Open MPI's code is the class, but it also aborts
// with 1 over errors that have none. MPICH keeps the class in the lowest bits.
func findMPIError(library string, code int) (mpiError, bool) {
	const mpichClassBits = 0x7f
	isOpenMPI := strings.HasPrefix(library, "Open MPI")
	for _, e := range mpiErrors() {
		if isOpenMPI && code == e.openMPI && code != 1 ||
			library != "" && !isOpenMPI && code&mpichClassBits == e.mpich {
			e.name = "MPI_ERR_" + e.name
			return e, true
		}
	}
	return mpiError{}, false
}
