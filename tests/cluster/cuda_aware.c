// Makes any MPI take a GPU's memory, by copying it through the host as many do. It is loaded before the real one.
// The copies wait for no stream, so a message whose data is not ready on the card is wrong.

#include <dlfcn.h>
#include <mpi.h>
#include <stdint.h>
#include <stdlib.h>

enum { MOST_PENDING = 256, MEMORY_TYPE = 2, DEVICE_MEMORY = 2 };

static struct {
    void *copy, *target;
    int bytes;
} pending[MOST_PENDING];
static int pending_count;

// The test reads this, to see that addresses on the card did come.
int messages_on_cards;

static void *driver(const char *name) { return dlsym(dlopen("libcuda.so.1", RTLD_NOW), name); }

static int is_on_card(const void *address) {
    int (*attribute)(void *, int, uint64_t) = driver("cuPointerGetAttribute");
    unsigned type = 0;
    return attribute && attribute(&type, MEMORY_TYPE, (uint64_t)address) == 0 && type == DEVICE_MEMORY;
}

static void *stage(void *target, int bytes) {
    if (pending_count == MOST_PENDING) abort();
    messages_on_cards++;
    pending[pending_count].target = target, pending[pending_count].bytes = bytes;
    return pending[pending_count++].copy = malloc(bytes);
}

int MPIX_Query_cuda_support(void) { return 1; }

int MPI_Isend(const void *from, int bytes, MPI_Datatype type, int rank, int tag, MPI_Comm ranks, MPI_Request *request) {
    if (is_on_card(from)) {
        int (*download)(void *, uint64_t, size_t) = driver("cuMemcpyDtoH_v2");
        void *copy = stage(NULL, bytes);
        if (download(copy, (uint64_t)from, bytes) != 0) abort();
        from = copy;
    }
    return PMPI_Isend(from, bytes, type, rank, tag, ranks, request);
}

int MPI_Irecv(void *to, int bytes, MPI_Datatype type, int rank, int tag, MPI_Comm ranks, MPI_Request *request) {
    return PMPI_Irecv(is_on_card(to) ? stage(to, bytes) : to, bytes, type, rank, tag, ranks, request);
}

// A cluster waits for all its messages together.
int MPI_Testall(int count, MPI_Request *requests, int *are_done, MPI_Status *statuses) {
    int outcome = PMPI_Testall(count, requests, are_done, statuses);
    while (*are_done && pending_count > 0) {
        int (*upload)(uint64_t, const void *, size_t) = driver("cuMemcpyHtoD_v2"), (*wait)(void *) = driver("cuStreamSynchronize");
        void *copy = pending[--pending_count].copy, *target = pending[pending_count].target;
        if (target && (upload((uint64_t)target, copy, pending[pending_count].bytes) != 0 || wait(NULL) != 0)) abort();
        free(copy);
    }
    return outcome;
}
