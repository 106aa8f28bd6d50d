# mpi4py makes its allreduce of other calls, so the method must be named.
# want: 3 ranks; mismatch, proven; culprits 0; MPI_Comm_dup
# says: inside mpi4py's allreduce.*inside mpi4py's Barrier
from mpi4py import MPI

if MPI.COMM_WORLD.rank == 0:
    print(MPI.COMM_WORLD.allreduce(1))  # HERE
MPI.COMM_WORLD.Barrier()
