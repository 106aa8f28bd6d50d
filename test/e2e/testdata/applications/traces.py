# Writes a dataset in parallel with h5py. With an argument, rank 0 alone creates another, though that is collective.
import sys

import h5py
from mpi4py import MPI

world = MPI.COMM_WORLD
out = h5py.File("traces.h5", "w", driver="mpio", comm=world)
out.create_dataset("ranks", (world.size,), dtype="i")[world.rank] = 10 * world.rank
if len(sys.argv) > 1 and world.rank == 0:
    out.create_dataset("settings", data=list(range(1000)))
world.Barrier()
out.close()  # HERE
if world.rank == 0:
    print(*h5py.File("traces.h5", "r")["ranks"])
