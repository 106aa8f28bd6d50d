# A master waits for two spawned workers. With "slow", one of them computes without end. Otherwise they deadlock.
import sys

from mpi4py import MPI
from mpi4py.futures import MPIPoolExecutor


def simulate(task: str) -> None:
    if task == "slow":
        while True: pass  # HERE
    if task == "deadlock":
        MPI.COMM_WORLD.recv(source=1 - MPI.COMM_WORLD.rank)


if __name__ == "__main__":
    with MPIPoolExecutor(max_workers=2) as pool:
        list(pool.map(simulate, sys.argv[1:]))
