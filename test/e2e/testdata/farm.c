/* farm TIMES [HOSTFILE]: spawns one worker after another, and prints the sum of their answers. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

int main(int argc, char **argv)
{
	MPI_Comm bridge;
	MPI_Info info;
	int answer = 1, sum = 0;

	MPI_Init(&argc, &argv);
	MPI_Comm_get_parent(&bridge);
	if (bridge != MPI_COMM_NULL) {
		MPI_Send(&answer, 1, MPI_INT, 0, 0, bridge);
		MPI_Comm_disconnect(&bridge);
		return MPI_Finalize();
	}
	MPI_Info_create(&info);
	if (argc > 2)
		MPI_Info_set(info, "hostfile", argv[2]);
	for (int i = 0; i < atoi(argv[1]); i++) {
		MPI_Comm_spawn(argv[0], MPI_ARGV_NULL, 1, info, 0, MPI_COMM_SELF, &bridge, MPI_ERRCODES_IGNORE);
		MPI_Recv(&answer, 1, MPI_INT, 0, 0, bridge, MPI_STATUS_IGNORE);
		MPI_Comm_disconnect(&bridge);
		sum += answer;
	}
	printf("%d\n", sum);
	return MPI_Finalize();
}
