/* Who may be served, and in which workspace. */
#ifndef SERVER_ACCESS_H
#define SERVER_ACCESS_H

#include "server/request.h"

/* Refuses what a web page could have sent, and sets the request's workspace. */
bool access_check(request *rq);

/* Whether a Host header, with or without its port, can only mean this machine. */
bool host_is_loopback(const char *host);

#endif
