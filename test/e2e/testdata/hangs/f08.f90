! The mpi_f08 module: a wait comes before the send that would end it.
! want: 2 ranks; deadlock, proven; culprits 0-1; MPI_Wait
program main
  use mpi_f08
  type(MPI_Request) :: request
  integer :: rank
  real, asynchronous :: halo(8)
  call MPI_Init()
  call MPI_Comm_rank(MPI_COMM_WORLD, rank)
  call MPI_Irecv(halo, 8, MPI_REAL, 1 - rank, 3, MPI_COMM_WORLD, request)
  call MPI_Wait(request, MPI_STATUS_IGNORE) ! HERE
  call MPI_Send(halo, 8, MPI_REAL, 1 - rank, 3, MPI_COMM_WORLD)
  call MPI_Finalize()
end program
