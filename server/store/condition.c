/* Matching ETags against versions. */
#include "server/store/condition.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

/* Quotes are optional: shells eat them, and `version` in a reply has none. */
static bool tag_is(const char *tag, size_t length, const char *version, bool weak)
{
    if (length == 1 && *tag == '*')
        return true;
    if (weak && strncmp(tag, "W/", 2) == 0) {
        tag += 2;
        length -= 2;
    }
    if (length >= 2 && tag[0] == '"' && tag[length - 1] == '"') {
        tag++;
        length -= 2;
    }
    return length == strlen(version) && memcmp(tag, version, length) == 0;
}

bool etag_listed(const char *list, const item *it, bool weak)
{
    if (!it)
        return false;
    char version[24];
    snprintf(version, sizeof version, "%" PRIu64, it->version);
    while (*(list += strspn(list, ", \t"))) {
        size_t length = strcspn(list, ", \t");
        if (tag_is(list, length, version, weak))
            return true;
        list += length;
    }
    return false;
}

static bool refuse(td_ctx *cx, const char *header, const char *list, const char *name,
                   const item *found)
{
    if (!found)
        return td_fail(cx, TD_PRECONDITION_FAILED, "\"%s\" does not exist, and %s is %s", name,
                       header, list);
    return td_fail(cx, TD_PRECONDITION_FAILED, "\"%s\" is at version %" PRIu64 ", and %s is %s",
                   name, found->version, header, list);
}

bool condition_check(td_ctx *cx, const condition *c, const char *name, const item *found)
{
    if (c->if_match && !etag_listed(c->if_match, found, false))
        return refuse(cx, "If-Match", c->if_match, name, found);
    if (c->if_none_match && etag_listed(c->if_none_match, found, true))
        return refuse(cx, "If-None-Match", c->if_none_match, name, found);
    if (c->must_be_new && found)
        return td_fail(cx, TD_CONFLICT,
                       "\"%s\" exists, so nothing was stored; add overwrite=true to replace it",
                       name);
    if (c->read_version && (!found || found->version != c->read_version))
        return td_fail(cx, TD_CONFLICT,
                       "\"%s\" was %s after this request read it, so nothing was stored", name,
                       found ? "replaced" : "deleted");
    return true;
}
