/* Turning words of the command line into members of a JSON object. */
#ifndef TD_CLIENT_C_TENSORCTL_SETTINGS_H
#define TD_CLIENT_C_TENSORCTL_SETTINGS_H

#include "client/c/tensorctl/files.h"

/* The JSON that a word stands for, or NULL if it is plain text. Python's spellings count too. */
const char *json_of_word(invocation *in, const char *word);
/* A member whose value is that JSON, or else the word as a string. */
status put_word(invocation *in, td_buffer *out, td_name_pair member);

/* The program or the definition in `file`, unless that is NULL, with --outputs and --bind. */
status put_definition(invocation *in, td_buffer *out, const input *file);
/* The keys that every call may have, and those of train. */
status put_settings(invocation *in, td_buffer *out);

#endif
