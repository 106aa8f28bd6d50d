# An exception that was caught and printed is not why the rank has ended.
import traceback

from mpi4py import MPI

try:
    open("no such file")
except OSError:
    traceback.print_exc()
if MPI.COMM_WORLD.rank == 0:
    MPI.COMM_WORLD.Barrier()
