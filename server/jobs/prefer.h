/* The Prefer header of RFC 7240. */
#ifndef SERVER_JOBS_PREFER_H
#define SERVER_JOBS_PREFER_H

#include <stdbool.h>

/* Whether `header`, which may be NULL, lists the preference. Others are ignored, never refused. */
bool prefers(const char *header, const char *preference);

#endif
