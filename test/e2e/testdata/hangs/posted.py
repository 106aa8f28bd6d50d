# The lines that have sent and posted are found behind mpi4py, and so is its method.
# want: 2 ranks; deadlock, proven; culprits 0-1; MPI_Wait
# says: inside mpi4py's wait.*MPI_Comm_dup at posted.py:7.*posted by MPI_Irecv at posted.py:8.* tag 4 at posted.py:9
from mpi4py import MPI

other = 1 - MPI.COMM_WORLD.rank
pair = MPI.COMM_WORLD.Dup()
request = pair.irecv(source=other, tag=3)
pair.send("edge", other, tag=4)
request.wait()  # HERE
