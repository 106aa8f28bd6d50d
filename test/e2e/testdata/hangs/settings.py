# Only the root broadcasts its settings.
# want: 3 ranks; mismatch, proven; culprits 0; MPI_Bcast
# says: in share
from mpi4py import MPI


def share(settings: bytearray) -> None:
    MPI.COMM_WORLD.Bcast(settings, root=0)  # HERE


if MPI.COMM_WORLD.rank == 0:
    share(bytearray(1 << 20))
MPI.COMM_WORLD.barrier()
