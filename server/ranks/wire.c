/* The wire over MPI, if the build has it. */
#include "server/ranks/wire.h"

#include "core/base/error.h"

#ifdef TD_MPI

#include <mpi.h>

static void finalize(void)
{
    MPI_Finalize();
}

static void send_to(int to, const void *message, size_t size)
{
    MPI_Send(message, (int)size, MPI_BYTE, to, 0, MPI_COMM_WORLD);
}

/* A probe that finds nothing reads the network afterwards, so it takes a second to see the news. */
static bool receive_from(int from, void *message, size_t size)
{
    int has_come = 0;
    for (int probes = 0; probes < 2 && !has_come; probes++)
        MPI_Iprobe(from, 0, MPI_COMM_WORLD, &has_come, MPI_STATUS_IGNORE);
    if (has_come)
        MPI_Recv(message, (int)size, MPI_BYTE, from, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    return has_come;
}

static void broadcast(void *bytes, int size)
{
    MPI_Bcast(bytes, size, MPI_BYTE, 0, MPI_COMM_WORLD);
}

static void sum(td_dtype dtype, void *elements, int count)
{
    MPI_Allreduce(MPI_IN_PLACE, elements, count, dtype == TD_FLOAT64 ? MPI_DOUBLE : MPI_FLOAT,
                  MPI_SUM, MPI_COMM_WORLD);
}

bool wire_open(td_ctx *cx, wire *w)
{
    int threading;
    MPI_Init_thread(NULL, NULL, MPI_THREAD_SERIALIZED, &threading);
    if (threading < MPI_THREAD_SERIALIZED) {
        finalize();
        return td_fail(cx, TD_UNSUPPORTED, "--mpi: this MPI library lacks MPI_THREAD_SERIALIZED");
    }
    *w = (wire){0, 0, finalize, send_to, receive_from, broadcast, sum};
    MPI_Comm_rank(MPI_COMM_WORLD, &w->rank);
    MPI_Comm_size(MPI_COMM_WORLD, &w->size);
    return true;
}

#else

bool wire_open(td_ctx *cx, wire *w)
{
    (void)w;
    return td_fail(cx, TD_UNSUPPORTED, "--mpi: this tensord was built without MPI; use make MPI=1");
}

#endif
