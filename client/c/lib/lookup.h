/* Looking into the daemon's JSON. What is missing, or of another kind than was asked for, reads as
 * nothing, so lookups chain. Only a lack of memory is an error, in the context that parsed. */
#ifndef TD_CLIENT_C_LIB_LOOKUP_H
#define TD_CLIENT_C_LIB_LOOKUP_H

#include "proto/json/read.h"

/* Absent unless the text is JSON. It lives as long as both the text and the arena. A cancellation
 * does not stop this, as a reply that has come says what was done. */
td_json tdc_parse(td_ctx *cx, td_arena *arena, td_text text);

td_json tdc_member(td_json object, const char *key);
/* The first TD_MAX_JSON_ITEMS. */
td_json_list tdc_items(td_json list);
/* Or NULL. */
const char *tdc_text(td_json value);
double tdc_number(td_json value, double otherwise);
/* Or 0. */
int64_t tdc_integer(td_json value);
bool tdc_is_true(td_json value);

#endif
