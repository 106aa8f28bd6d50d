/* Ranks wait for a late one in calls whose peers the recorder does not follow. */
#include "healthy.h"

int main(void)
{
	MPI_Comm ring, copy;
	MPI_Group all;
	start(MPI_THREAD_SINGLE);
	MPI_Comm_group(WORLD, &all);
	MPI_Cart_create(WORLD, 1, &size, (int[]){1}, 0, &ring);
	sleep(rank == 1 ? A_WHILE / 2 : 0);
	MPI_Neighbor_allgather(&rank, 1, MPI_INT, in, 1, MPI_INT, ring);
	sleep(rank == 0 ? A_WHILE / 2 : 0);
	MPI_Comm_create_group(WORLD, all, 0, &copy);
	assert(*in == left);
	return finish();
}
