/* A program that uses only a session, and hangs in it. */
#include <mpi.h>
#include <stdio.h>

int main(void)
{
	MPI_Session session;
	MPI_Group group;
	MPI_Comm comm;
	int rank, sum;
	MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session);
	MPI_Group_from_session_pset(session, "mpi://WORLD", &group);
	MPI_Comm_create_from_group(group, "test", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &comm);
	MPI_Comm_rank(comm, &rank);
	MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, comm);
	printf("sum %d\n", sum), fflush(stdout);
	return MPI_Recv(&sum, 1, MPI_INT, !rank, 0, comm, MPI_STATUS_IGNORE);
}
