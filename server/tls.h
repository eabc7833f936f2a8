/* The certificate and key that HTTPS is served with. */
#ifndef SERVER_TLS_H
#define SERVER_TLS_H

#include "core/base/arena.h"
#include "server/config.h"

/* GnuTLS's usual choices, from TLS 1.2 on. */
#define TLS_PRIORITIES "NORMAL:-VERS-TLS1.0:-VERS-TLS1.1"

/* Zeroed is plain HTTP. */
typedef struct tls {
    char *chain, *key; /* PEM */
    td_arena arena;
} tls;

/* From --tls-cert and --tls-key, checked against each other. `t` needs tls_fini either way. */
bool tls_load(td_ctx *cx, tls *t, const config *c);
void tls_fini(tls *t);

#endif
