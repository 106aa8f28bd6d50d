# One rank sleeps while the other waits for an object.
# want: 2 ranks; straggler; culprits 1; outside MPI
import time

from mpi4py import MPI

if MPI.COMM_WORLD.rank == 1:
    time.sleep(1000)  # HERE
MPI.COMM_WORLD.recv(source=1)
