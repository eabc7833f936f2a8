/* A page in a browser can reach a local daemon in two ways: across origins, which gives it away in
 * Origin, or by pointing its own name at 127.0.0.1, which gives it away in Host. */
#include "server/access.h"

#include <arpa/inet.h>
#include <string.h>

#include "proto/bundle.h"

bool host_is_loopback(const char *host)
{
    char name[256];
    bool bracketed = *host == '[';
    size_t length = strcspn(host + bracketed, bracketed ? "]" : ":");
    const char *port = host + bracketed + length;
    if (length >= sizeof name || (bracketed && *port++ != ']'))
        return false;
    if (*port && (*port != ':' || port[1 + strspn(port + 1, "0123456789")]))
        return false;
    memcpy(name, host + bracketed, length);
    name[length] = '\0';

    struct in6_addr v6;
    struct in_addr v4;
    if (bracketed)
        return inet_pton(AF_INET6, name, &v6) == 1 && IN6_IS_ADDR_LOOPBACK(&v6);
    if (inet_pton(AF_INET, name, &v4) == 1)
        return ntohl(v4.s_addr) >> 24 == 127;
    if (length && name[length - 1] == '.')
        name[length - 1] = '\0';
    const char *dot = strrchr(name, '.');
    return strcasecmp(dot ? dot + 1 : name, "localhost") == 0;
}

static bool is_own_origin(const char *origin, const char *host)
{
    return host && strncasecmp(origin, "http://", 7) == 0 && strcasecmp(origin + 7, host) == 0;
}

bool access_check(request *rq)
{
    td_ctx *cx = &rq->cx;
    const char *host = rq->headers[HEADER_HOST], *origin = rq->headers[HEADER_ORIGIN];
    if (host && rq->service->loopback && !host_is_loopback(host))
        return td_fail(cx, TD_FORBIDDEN,
                       "this daemon answers only to loopback names such as localhost, and the "
                       "Host is \"%s\"",
                       host);
    if (origin && !is_own_origin(origin, host))
        return td_fail(cx, TD_FORBIDDEN, "pages from the Origin \"%s\" may not use this daemon",
                       origin);
    const char *workspace = rq->headers[HEADER_WORKSPACE];
    if (workspace && !td_name_check(cx, workspace, strlen(workspace))) {
        td_error_prefix(cx, "Tensord-Workspace: ");
        return false;
    }
    rq->workspace = workspace ? workspace : "default";
    return true;
}
