/* Only one rank opens a file for all.
 * want: 3 ranks; mismatch, proven; culprits 0; MPI_File_open
 */
#include "hang.h"

int main(void)
{
	start(MPI_THREAD_SINGLE);
	MPI_File file;
	if (rank == 0)
		MPI_File_open(WORLD, "data", MPI_MODE_CREATE | MPI_MODE_WRONLY, MPI_INFO_NULL, &file); /* HERE */
	MPI_Barrier(WORLD);
	MPI_Finalize();
	return 0;
}
