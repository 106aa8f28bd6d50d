// Touches 16 MiB, and prints the rank with the NUMA nodes on which the kernel has put those pages.
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

int main(void) {
    enum { size = 16 << 20, node_of_address = 3 };
    volatile char *memory = malloc(size);
    int used[2] = {0, 0};
    for (int offset = 0; offset < size; offset += 4096) {
        int node;
        memory[offset] = 1;
        if (syscall(SYS_get_mempolicy, &node, NULL, 0, memory + offset, node_of_address) != 0) return 1;
        used[node] = 1;
    }
    printf("%s%s%s", getenv("PMI_RANK"), used[0] ? " node0" : "", used[1] ? " node1" : "");
    char policy[64];
    if (fscanf(fopen("/proc/self/numa_maps", "r"), "%*s %63s", policy) != 1) return 1;
    printf(" %s\n", policy);
    return 0;
}
