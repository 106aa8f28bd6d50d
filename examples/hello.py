"""Each rank says where it runs, and what the ranks' numbers add up to."""

from mpi4py import MPI


def main() -> None:
    world = MPI.COMM_WORLD
    total: int = world.allreduce(world.rank)
    print(f"rank {world.rank} of {world.size} on {MPI.Get_processor_name()}: sum {total}")


if __name__ == "__main__":
    main()
