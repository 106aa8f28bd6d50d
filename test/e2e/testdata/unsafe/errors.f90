! Makes the same errors as errors.py, whatever its arguments, but for the exchange.
program errors
  use mpi
  implicit none
  integer :: rank, comm, status(MPI_STATUS_SIZE), x(1) = 1, y(1), ierr
  real :: z(1)
  call MPI_Init(ierr)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, ierr)
  call MPI_Allreduce(x, y, 1, MPI_INTEGER, merge(MPI_MAX, MPI_SUM, rank == 1), MPI_COMM_WORLD, ierr) ! operators
  if (rank == 0) call MPI_Send(x, 1, MPI_INTEGER, 1, 7, MPI_COMM_WORLD, ierr) ! types
  if (rank == 1) call MPI_Recv(z, 1, MPI_REAL, 0, 7, MPI_COMM_WORLD, status, ierr) ! types-other
  call MPI_Comm_split(MPI_COMM_WORLD, 0, 0, comm, ierr) ! leaks
  call MPI_Finalize(ierr)
end program
