! Fixed form and mpif.h: both ranks receive first.
! want: 2 ranks; deadlock, proven; culprits 0-1; MPI_Recv
! says: in swap
      program main
      include 'mpif.h'
      call mpi_init(ierr)
      call mpi_comm_rank(MPI_COMM_WORLD, me, ierr)
      call swap(1 - me)
      call mpi_finalize(ierr)
      end

      subroutine swap(other)
      include 'mpif.h'
      integer other, st(MPI_STATUS_SIZE), w
      w = MPI_COMM_WORLD
      call mpi_recv(n, 1, MPI_INTEGER, other, 0, w, st, ierr) ! HERE
      call mpi_send(n, 1, MPI_INTEGER, other, 0, w, ierr)
      end
