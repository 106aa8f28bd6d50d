/* One rank leaves a loop of collectives on a file early.
 * want: 3 ranks; deadlock, proven; culprits 2; MPI_Barrier
 * says: MPI_File_set_size 5 times in a row.*rank 2 only 4 times
 */
#include "hang.h"

int main(void)
{
	start(MPI_THREAD_SINGLE);
	MPI_File file;
	MPI_File_open(WORLD, "data", MPI_MODE_CREATE | MPI_MODE_WRONLY, MPI_INFO_NULL, &file);
	for (volatile int i = 0; i < (rank == 2 ? 4 : 5); i++)
		MPI_File_set_size(file, i);
	MPI_Barrier(WORLD); /* HERE */
	MPI_Finalize();
	return 0;
}
