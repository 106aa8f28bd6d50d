# mpi4py's allreduce is made of messages, which are not what is wrong.
# want: 3 ranks; deadlock, proven; culprits 0; MPI_Recv
# says: rank 0 is not at the same collective call as the others.*must make the same collective calls
from mpi4py import MPI

MPI.COMM_WORLD.allreduce(1)
if MPI.COMM_WORLD.rank == 0:
    print(MPI.COMM_WORLD.allreduce(2))  # HERE
MPI.COMM_WORLD.barrier()
