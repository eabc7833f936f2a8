/* The daemon's settings, from defaults, TENSORD_* variables and flags, in rising precedence. */
#ifndef SERVER_CONFIG_H
#define SERVER_CONFIG_H

#include <stdio.h>

#include "core/base/error.h"

typedef struct config {
    const char *host;
    size_t port;
    size_t workers;
    td_isa isa;
    size_t max_memory, max_body, max_queue;
    double timeout; /* in seconds; 0 is none */
    bool no_auth;
    bool help, version;
} config;

/* Uses only the error of `cx`, which needs no runtime. `c` borrows from `argv`. */
bool config_read(td_ctx *cx, config *c, int argc, char *const *argv);
void config_print_help(FILE *out);

#endif
