# mpi4py makes the large-count calls wherever it finds their names, and the recorder has them all.
import array

from mpi4py import MPI

world = MPI.COMM_WORLD
shares = [rank + 1 for rank in range(world.size)]
everyone = array.array("i", [0] * sum(shares))
world.Allgatherv(array.array("i", [world.rank] * shares[world.rank]), [everyone, shares])
world.Ialltoallv([everyone, shares], [array.array("i", [0] * 9), [shares[world.rank]] * world.size]).Wait()
print(*everyone)
