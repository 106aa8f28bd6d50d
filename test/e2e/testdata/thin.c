/* With -DLIBRARY this is a solver's library, and without it a main that only calls that, as LAMMPS has. */
#include <mpi.h>

int halo_exchange(void);

#ifdef LIBRARY
int halo_exchange(void)
{
	int rank, value;
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	MPI_Recv(&value, 1, MPI_INT, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
	return value;
}
#else
int main(void)
{
	MPI_Init(0, 0);
	halo_exchange();
	return MPI_Finalize();
}
#endif
