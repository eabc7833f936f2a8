/* Compiled queries in the runtime's cache.
 *
 * One with guards is kept under the digest of the query and of the guarded values. Under the
 * query's digest alone there is then a signpost, which has nothing but the list of guards. */
#ifndef TD_EXEC_PLAN_CACHE_H
#define TD_EXEC_PLAN_CACHE_H

#include "core/exec/compile.h"

/* A new reference, or NULL. */
td_compiled *td_plan_cache_find(const td_ctx *cx, const td_query *q);
bool td_plan_cache_add(td_ctx *cx, const td_query *q, td_compiled *compiled);

#endif
