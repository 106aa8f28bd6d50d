/* A call that the library refuses.
 * want: 6; mpi-error; culprits 2
 * says: by the MPI library, because MPI_Send failed with MPI_ERR_RANK.*MPI_Send \(to rank 99, tag 4
 */
#include "failure.h"

static void step(void)
{
	MPI_Send(out, 1, MPI_INT, 99, 4, WORLD); /* HERE */
	kept = 1;
}
