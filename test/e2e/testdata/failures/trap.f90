! A floating-point division by zero.
! want: 136; signal; culprits 2
! says: divided a floating-point number by zero
! flags: -ffpe-trap=zero
program main
  use mpi
  integer :: rank, ierr
  real :: a(2) = 1
  call mpi_init(ierr)
  call mpi_comm_rank(MPI_COMM_WORLD, rank, ierr)
  if (rank == 2) print *, a(1) / (rank - 2) ! HERE
  call mpi_barrier(MPI_COMM_WORLD, ierr)
  call mpi_finalize(ierr)
end program
