"""A parent that computes on the same core as the child that it has spawned."""
import sys
import time

from mpi4py import MPI

peer: MPI.Intercomm = MPI.Comm.Get_parent() or MPI.COMM_SELF.Spawn(sys.executable, [__file__], 1)
end: float = time.monotonic() + 5
while time.monotonic() < end:
    pass
peer.Disconnect()
