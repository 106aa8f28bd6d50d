/* One rank never reaches MPI_Init.
 * want: 3 ranks; startup; culprits 1; outside MPI
 * says: has not called it
 */
#include "hang.h"

int main(void)
{
	if (atoi(getenv("PMI_RANK")) == 1)
		sleep(1000); /* HERE */
	start(MPI_THREAD_SINGLE);
	MPI_Barrier(WORLD);
	MPI_Finalize();
	return 0;
}
