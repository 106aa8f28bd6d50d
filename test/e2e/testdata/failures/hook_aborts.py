# The script's own hook ends the job after an exception.
# want: 1; exception; culprits 0
# says: rank 0 on \S+ ended with an uncaught exception: ValueError: a bad mesh at
import sys

from mpi4py import MPI


def abort(*exception: object) -> None:
    sys.__excepthook__(*exception)
    MPI.COMM_WORLD.Abort(1)


sys.excepthook = abort
if MPI.COMM_WORLD.rank == 0:
    raise ValueError("a bad mesh")  # HERE
MPI.COMM_WORLD.Barrier()
