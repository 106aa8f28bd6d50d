# The traceback goes to a file of the script's own, and the exception's text begins with a line break.
# want: 1; exception; culprits 0
# says: rank 0 on \S+ ended with an uncaught exception: AssertionError: the arrays differ at
import os
import sys

from mpi4py import MPI

sys.stderr = open(os.devnull, "w")
assert MPI.COMM_WORLD.rank != 0, "\nthe arrays differ" + "\n." * 20000  # HERE
MPI.COMM_WORLD.Barrier()
