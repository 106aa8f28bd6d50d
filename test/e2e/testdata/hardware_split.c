// Prints what depends on hwloc's view of the host, and whether the rank has been told of a file for it.
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

static int size_of_split(const char *resource) {
  MPI_Info info;
  MPI_Comm part;
  int size = 0;
  MPI_Info_create(&info);
  MPI_Info_set(info, "mpi_hw_resource_type", resource);
  MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_HW_GUIDED, 0, info, &part);
  if (part != MPI_COMM_NULL) MPI_Comm_size(part, &size);
  return size;
}

int main(void) {
  MPI_Init(NULL, NULL);
  int in_core = size_of_split("core"), in_package = size_of_split("package");
  printf("%d in a core, %d in a package, %s\n", in_core, in_package, getenv("HWLOC_XMLFILE") ? "told" : "not told");
  MPI_Finalize();
}
