/* Preferences are parted by commas. Each is a token of any case, perhaps with "=value" and
 * ";parameters", whose quoted strings may hold commas of their own. */
#include "server/jobs/prefer.h"

#include <string.h>

static const char *next_preference(const char *at)
{
    for (bool quoted = false; *at && (quoted || *at != ','); at++) {
        if (*at == '"')
            quoted = !quoted;
        else if (quoted && *at == '\\' && at[1])
            at++;
    }
    return at;
}

bool prefers(const char *header, const char *preference)
{
    size_t length = strlen(preference);
    for (const char *at = header; at && *at; at = next_preference(at)) {
        at += strspn(at, ", \t");
        if (strcspn(at, ",;= \t") == length && strncasecmp(at, preference, length) == 0)
            return true;
    }
    return false;
}
