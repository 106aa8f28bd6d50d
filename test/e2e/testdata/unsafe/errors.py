"""Makes the errors that its arguments name, among ordinary uses of mpi4py."""
import sys
from array import array

from mpi4py import MPI

world = MPI.COMM_WORLD
rank = world.Get_rank()
world.allreduce({rank}, op=MPI.BOR)
request = world.isend("text", dest=1 - rank)
world.recv(source=1 - rank)
request.wait()

if "operators" in sys.argv:
    world.Allreduce(MPI.IN_PLACE, array("i", [1]), op=MPI.MAX if rank else MPI.SUM)  # operators
if "types" in sys.argv and rank == 0:
    world.Send(array("i", [1]), dest=1)  # types
elif "types" in sys.argv:
    world.Recv(array("f", [0]), source=0)  # types-other
if "leaks" in sys.argv:
    world.Split().allreduce(1)  # leaks
if "exchange" in sys.argv:
    world.send(1, dest=1 - rank)  # exchange
    world.recv(source=1 - rank)
