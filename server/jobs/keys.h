/* Safe retries: a POST with an Idempotency-Key runs once, however often it is sent. */
#ifndef SERVER_JOBS_KEYS_H
#define SERVER_JOBS_KEYS_H

#include "server/jobs/ledger.h"

enum {
    MAX_KEYS = 10000,
    MAX_KEY_BYTES = 255,
    KEY_SECONDS = 3600
};

/* For their replies: 64 MiB, or an eighth of the memory if that is less. */
size_t keys_budget(const service *s);
/* Makes `l` the service's keys. It ends with ledger_close. */
void keys_init(ledger *l, uv_loop_t *loop, service *s);

/* Whether the request, which has its route, is one to run once. */
bool keys_apply(const request *rq);
/* Its first step, after any inflating: compressing one body twice may give different bytes. */
step keys_run_once;

#endif
