/* From seconds in a query to expiries on items. */
#include "server/handlers/ttl.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define MOST_SECONDS 1e10

bool read_ttl(request *rq, int64_t *ttl)
{
    const char *text = rq->query[QUERY_TTL];
    *ttl = 0;
    if (!text)
        return true;
    char *end;
    double seconds = strtod(text, &end);
    if (*end || strpbrk(text, "xX") || !(seconds > 0 && seconds <= MOST_SECONDS))
        return td_fail(&rq->cx, TD_BAD_REQUEST,
                       "ttl must be a number of seconds, above 0 and at most %.0f, not \"%s\"",
                       MOST_SECONDS, text);
    *ttl = (int64_t)ceil(seconds * 1000);
    return true;
}

void start_ttl(request *rq, int64_t ttl)
{
    instant expires = ttl ? instant_now() + ttl : 0;
    for (size_t i = 0; i < rq->commit.changes.count; i++)
        rq->commit.changes.items[i].item->expires = expires;
}
