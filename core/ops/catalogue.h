/* The ops that programs can name, as data: for readers of programs, /v1/ops, docs and tests. */
#ifndef TD_OPS_CATALOGUE_H
#define TD_OPS_CATALOGUE_H

#include "core/graph/signature.h"

size_t td_catalogue_size(void);
const td_signature *td_catalogue_entry(size_t index);
const char *td_catalogue_family(size_t index);
/* The op's nth other name, or NULL past the last. */
const char *td_catalogue_alias(const td_signature *signature, int nth);

/* By name or alias. Otherwise fails with `code`, offering the nearest name. */
const td_signature *td_catalogue_find(td_ctx *cx, td_code code, const char *name);

/* The op behind an entry. */
const struct td_op *td_catalogue_op(const td_signature *signature);

#endif
