/* The call is inlined from a member of a template.
 * want: 2 ranks; deadlock, proven; culprits 0-1; MPI_Recv
 * says: in grid::Halo::exchange
 */
#include "hang.h"
#include <vector>

namespace grid {
template <typename T> struct Halo {
	std::vector<T> cells = std::vector<T>(16);
	void exchange()
	{
		MPI_Recv(cells.data(), sizeof(T), MPI_BYTE, left, 0, WORLD, MPI_STATUS_IGNORE); /* HERE */
		MPI_Send(cells.data(), sizeof(T), MPI_BYTE, right, 0, WORLD);
	}
};
}

int main(void)
{
	start(MPI_THREAD_SINGLE);
	grid::Halo<double> halo;
	halo.exchange();
	MPI_Finalize();
	return 0;
}
