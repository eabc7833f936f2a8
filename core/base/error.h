/* Recording errors in a context, and noticing when its work must stop. */
#ifndef TD_BASE_ERROR_H
#define TD_BASE_ERROR_H

#include <stdarg.h>

#include "core/tensord.h"

#define TD_PRINTF(format_at) __attribute__((format(printf, format_at, (format_at) + 1)))

static inline bool td_failed(const td_ctx *cx)
{
    return cx->error.code != TD_OK;
}

/* Records an error unless one is there already. */
void td_report(td_ctx *cx, td_code code, const char *format, ...) TD_PRINTF(3);
void td_vreport(td_ctx *cx, td_code code, const char *format, va_list args)
    __attribute__((format(printf, 3, 0)));

/* td_report as an expression that is visibly false: `return td_fail(...)`. */
#define td_fail(...) (td_report(__VA_ARGS__), td_false())

static inline bool td_false(void)
{
    return false;
}

/* Gives the current error its place, unless it has one: the innermost caller knows best. */
void td_error_at(td_ctx *cx, const char *format, ...) TD_PRINTF(2);

/* Puts text before the current error's message. */
void td_error_prefix(td_ctx *cx, const char *format, ...) TD_PRINTF(2);

/* Why work must stop (cancelled, or past the deadline), or TD_OK. Safe from any thread. */
td_code td_stop_reason(const td_ctx *cx);

/* False once the context has failed or must stop. Long loops ask about once a millisecond.
 * Other tasks may run inside it (see td_pool_yield), so hold no lock across it. */
bool td_proceed(td_ctx *cx);

#endif
