# One rank's exception leads to that of a lower one.
# want: 1; exception; culprits 1
# says: rank 1 on \S+ ended with an uncaught exception: ValueError: the cause at
import os
import time

from mpi4py import MPI

if MPI.COMM_WORLD.rank == 1:
    open("raised", "w").close()
    raise ValueError("the cause")  # HERE
if MPI.COMM_WORLD.rank == 0:
    while not os.path.exists("raised"):
        time.sleep(0.01)
    time.sleep(1)
    open("result of rank 1")
MPI.COMM_WORLD.Barrier()
