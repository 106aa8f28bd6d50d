# Both ranks receive an array first.
# want: 2 ranks; deadlock, proven; culprits 0-1; MPI_Recv
import array

from mpi4py import MPI

MPI.COMM_WORLD.Recv(array.array("i", [0]), source=1 - MPI.COMM_WORLD.rank)  # HERE
