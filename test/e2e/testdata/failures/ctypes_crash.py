# A crash in native code is placed at the line of the script, also behind Python's own handler.
# want: 139; signal; culprits 2
# says: null pointer
import ctypes
import faulthandler

from mpi4py import MPI

faulthandler.enable()
if MPI.COMM_WORLD.rank == 2:
    ctypes.string_at(8)  # HERE
MPI.COMM_WORLD.Barrier()
