# Prints the norm of a PETSc vector. With an argument, only rank 0 computes it, though that call is collective.
import sys

from petsc4py import PETSc

field = PETSc.Vec().createMPI(36)
field.array[:] = 0.5
if len(sys.argv) == 1:
    PETSc.Sys.Print("norm", field.norm())
elif PETSc.COMM_WORLD.rank == 0:
    print("norm", field.norm())  # HERE
