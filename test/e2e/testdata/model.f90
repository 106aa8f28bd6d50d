! A weather model whose ranks disagree on when to exchange their halos.
module halo
  implicit none
  include 'mpif.h'
contains
  subroutine exchange(field, rank, ranks)
    real :: field(:)
    integer :: rank, ranks, ierr, status(MPI_STATUS_SIZE)
    call mpi_send(field(2), 1, MPI_REAL, mod(rank + 1, ranks), 1, MPI_COMM_WORLD, ierr)
    call mpi_recv(field(1), 1, MPI_REAL, mod(rank + ranks - 1, ranks), 1, MPI_COMM_WORLD, status, ierr) ! HERE
  end subroutine
end module

program model
  use halo
  real :: field(100) = 0, largest(1)
  integer :: rank, ranks, step, ierr
  call mpi_init(ierr)
  call mpi_comm_rank(MPI_COMM_WORLD, rank, ierr)
  call mpi_comm_size(MPI_COMM_WORLD, ranks, ierr)
  do step = 1, 10
    if (step == 3 .and. rank == 2) then
      print '(a)', 'step 3'
      flush (6)
    end if
    if (step < 3 .or. rank == 2) call exchange(field, rank, ranks)
    call mpi_allreduce(field, largest, 1, MPI_REAL, MPI_MAX, MPI_COMM_WORLD, ierr)
  end do
  call mpi_finalize(ierr)
end program
