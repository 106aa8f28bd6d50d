! A STOP, whose status is 0.
! want: 1; exit; culprits 2
! says: the statement: STOP negative density STOP ends only this rank
program main
  use mpi
  integer :: rank, ierr
  real :: a(2) = 1
  call mpi_init(ierr)
  call mpi_comm_rank(MPI_COMM_WORLD, rank, ierr)
  if (rank == 2) stop 'negative density' ! HERE
  call mpi_barrier(MPI_COMM_WORLD, ierr)
  call mpi_finalize(ierr)
end program
