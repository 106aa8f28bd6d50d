# Python polls the pipes of a child whose output it captures.
# want: 2 ranks; straggler; culprits 1; outside MPI
# says: waits on a pipe to its child process sleep.*what that child process does
import subprocess

from mpi4py import MPI

if MPI.COMM_WORLD.rank == 1:
    subprocess.run(["sleep", "600"], capture_output=True, timeout=600)  # HERE
MPI.COMM_WORLD.Barrier()
