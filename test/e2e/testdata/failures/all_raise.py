# All ranks raise one exception, so none is left waiting.
# want: 1; exception; culprits 0-2
# says: KeyError: 'mesh'.*ranks 0-2 failed at the same line
from mpi4py import MPI

print({"rank": MPI.COMM_WORLD.rank}["mesh"])  # HERE
