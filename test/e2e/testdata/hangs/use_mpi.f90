! The mpi module: only one rank writes output, and reduces for it.
! want: 3 ranks; mismatch, proven; culprits 0; MPI_Allreduce
! says: in (output::)?write_total
module output
  use mpi
contains
  subroutine write_total(mine)
    integer :: mine, total, ierr
    call mpi_allreduce(mine, total, 1, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD, ierr) ! HERE
    print *, total
  end subroutine
end module

program main
  use output
  integer :: rank, ierr
  call mpi_init(ierr)
  call mpi_comm_rank(MPI_COMM_WORLD, rank, ierr)
  if (rank == 0) call write_total(rank)
  call mpi_barrier(MPI_COMM_WORLD, ierr)
  call mpi_finalize(ierr)
end program
