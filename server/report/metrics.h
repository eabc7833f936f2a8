/* Counts of requests, and Prometheus's text for them. A label comes from the table of routes or of
 * error codes, never from a client, so the series are bounded and say nothing of any workspace. */
#ifndef SERVER_REPORT_METRICS_H
#define SERVER_REPORT_METRICS_H

#include "core/base/buffer.h"

#define METRICS_MEDIA_TYPE "text/plain; version=0.0.4; charset=utf-8"

struct ledger;
struct route;
typedef struct metrics metrics;

/* Ends with td_free. */
metrics *metrics_new(td_ctx *cx, const struct ledger *jobs, const struct ledger *keys);

/* For the I/O thread only. `route` is NULL if none matched. */
void metrics_begin(metrics *m);
void metrics_end(metrics *m, const struct route *route, int status, td_code code,
                 uint64_t nanoseconds);
void metrics_count_connection(metrics *m, bool opened);

/* From any thread. */
void metrics_write(td_buffer *out, const metrics *m, const td_runtime *runtime);

#endif
