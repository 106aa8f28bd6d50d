"""Adds up squares that other ranks have worked out."""
from mpi4py.futures import MPIPoolExecutor


def square(n: int) -> int:
    return n * n


if __name__ == "__main__":
    with MPIPoolExecutor(2) as pool:
        print(sum(pool.map(square, range(100))))
