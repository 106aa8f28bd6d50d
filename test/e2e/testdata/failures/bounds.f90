! An index that is out of bounds.
! want: 2; exit; culprits 2
! says: Fortran runtime error: Index '3' of dimension 1 of array 'a' above upper bound of 2 The other
! flags: -fcheck=bounds
program main
  use mpi
  integer :: rank, ierr
  real :: a(2) = 1
  call mpi_init(ierr)
  call mpi_comm_rank(MPI_COMM_WORLD, rank, ierr)
  if (rank == 2) print *, a(rank + 1) ! HERE
  call mpi_barrier(MPI_COMM_WORLD, ierr)
  call mpi_finalize(ierr)
end program
