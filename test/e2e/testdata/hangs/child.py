# One rank waits for a child process.
# want: 2 ranks; straggler; culprits 1; outside MPI
# says: waits for its child process sleep
import subprocess

from mpi4py import MPI

if MPI.COMM_WORLD.rank == 1:
    subprocess.run(["sleep", "600"], check=True)  # HERE
MPI.COMM_WORLD.Barrier()
