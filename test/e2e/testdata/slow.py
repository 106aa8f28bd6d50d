# Rank 1 has more work, until there is a file "end".
import os
import time

from mpi4py import MPI


def extra_work() -> None:
    until = time.process_time() + 0.05
    while time.process_time() < until:
        sum(range(1000))


world = MPI.COMM_WORLD
open("running", "w").close()
while not world.allreduce(os.path.exists("end")):
    if world.rank == 1:
        extra_work()
