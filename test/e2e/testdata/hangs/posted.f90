! The lines that have sent and posted are found behind Fortran's bindings.
! want: 2 ranks; deadlock, proven; culprits 0-1; MPI_Wait
! says: posted by MPI_Irecv at posted.f90:13.* a message with tag 4 at posted.f90:15
program main
  include 'mpif.h'
  integer :: rank, mine, theirs, request, step, ierr
  call mpi_init(ierr)
  call mpi_comm_rank(MPI_COMM_WORLD, rank, ierr)
  do step = 1, 3
    call mpi_sendrecv(mine, 1, MPI_INTEGER, 1 - rank, 1, theirs, 1, MPI_INTEGER, 1 - rank, 1, MPI_COMM_WORLD, &
                      MPI_STATUS_IGNORE, ierr)
  end do
  call mpi_irecv(theirs, 1, MPI_INTEGER, 1 - rank, 3, MPI_COMM_WORLD, request, ierr)
  mine = rank
  call mpi_send(mine, 1, MPI_INTEGER, 1 - rank, 4, MPI_COMM_WORLD, ierr)
  call mpi_wait(request, MPI_STATUS_IGNORE, ierr) ! HERE
  call mpi_finalize(ierr)
end program
