! Each rank says where it runs, and what the ranks' numbers add up to.
program hello
  implicit none
  include 'mpif.h'
  character(len=MPI_MAX_PROCESSOR_NAME) :: host
  integer :: rank, size, sum, length, error

  call MPI_Init(error)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, error)
  call MPI_Comm_size(MPI_COMM_WORLD, size, error)
  call MPI_Get_processor_name(host, length, error)
  call MPI_Allreduce(rank, sum, 1, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD, error)
  print '("rank ",i0," of ",i0," on ",a,": sum ",i0)', rank, size, host(:length), sum
  call MPI_Finalize(error)
end program
