# One rank raises an exception, and mpi4py then leaves it waiting.
# want: 1; exception; culprits 0
# says: rank 0 on \S+ ended with an uncaught exception: RuntimeError: the spheres do not fit at .* 9 \| raise Runtime.* called from <module> \(raises.py:12\).* ranks 1-2 in MPI_Bcast
from mpi4py import MPI


def pack(fraction: float) -> None:
    if fraction > 0.6:
        raise RuntimeError("the spheres do not fit")  # HERE


MPI.COMM_WORLD.bcast(pack(0.7) if MPI.COMM_WORLD.rank == 0 else None)
