! The same behind the module mpi_f08, with a send that repeats an earlier one from another line.
! want: 2 ranks; deadlock, proven; culprits 0-1; MPI_Wait
! says: posted by MPI_Irecv at posted_f08.f90:14.* a message with tag 4 at posted_f08.f90:15
program main
  use mpi_f08
  integer :: rank, mine, theirs
  type(MPI_Request) :: request
  call mpi_init()
  call mpi_comm_rank(MPI_COMM_WORLD, rank)
  mine = rank
  call mpi_irecv(theirs, 1, MPI_INTEGER, 1 - rank, 4, MPI_COMM_WORLD, request)
  call mpi_send(mine, 1, MPI_INTEGER, 1 - rank, 4, MPI_COMM_WORLD)
  call mpi_wait(request, MPI_STATUS_IGNORE)
  call mpi_irecv(theirs, 1, MPI_INTEGER, 1 - rank, 3, MPI_COMM_WORLD, request)
  call mpi_send(mine, 1, MPI_INTEGER, 1 - rank, 4, MPI_COMM_WORLD)
  call mpi_wait(request, MPI_STATUS_IGNORE) ! HERE
  call mpi_finalize()
end program
