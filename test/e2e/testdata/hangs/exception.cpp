/* An exception takes one rank past a collective.
 * want: 3 ranks; mismatch, proven; culprits 1; MPI_Barrier
 */
#include "hang.h"
#include <stdexcept>

int main(void)
{
	start(MPI_THREAD_SINGLE);
	try {
		if (rank == 1)
			throw std::runtime_error("no input");
		MPI_Allreduce(out, in, 2, MPI_INT, MPI_SUM, WORLD);
	} catch (const std::exception &) {
	}
	MPI_Barrier(WORLD); /* HERE */
	MPI_Finalize();
	return 0;
}
