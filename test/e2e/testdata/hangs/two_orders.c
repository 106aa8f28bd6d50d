/* Ranks take two communicators in different orders.
 * want: 2 ranks; deadlock, proven; culprits 0-1; MPI_Barrier
 * says: Rank 0 waits in MPI_Barrier on .* at two_orders.c:11\. - Rank 1 .* at two_orders.c:12\.
 */
#include "hang.h"

int main(void)
{
	start(MPI_THREAD_SINGLE);
	MPI_Comm comms[2];
	MPI_Comm_dup(WORLD, &comms[0]);
	MPI_Comm_dup(WORLD, &comms[1]);
	MPI_Barrier(comms[rank]); /* HERE */
	MPI_Barrier(comms[1 - rank]);
	MPI_Finalize();
	return 0;
}
