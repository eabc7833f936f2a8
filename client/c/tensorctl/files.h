/* Files on their way to and from the daemon. */
#ifndef TD_CLIENT_C_TENSORCTL_FILES_H
#define TD_CLIENT_C_TENSORCTL_FILES_H

#include "client/c/tensorctl/ctl.h"
#include "proto/body/bundle.h"

/* The format that a file's extension stands for, seen through a last .gz, or NULL. */
const char *format_of_path(const char *path);
/* Fails, naming the commands for one, if the path is an ONNX model's. It may be NULL. */
status refuse_model(const char *path);
/* "raw" if it is none that is known. */
const char *format_of_media_type(const char *type);

/* Zeroed is closed. */
typedef struct input {
    const char *path; /* NULL for text from the command line */
    const char *data;
    size_t size;
    bool mapped;
    td_buffer read;
} input;

/* "-" is standard input. */
status input_open(invocation *in, const char *path, input *file);
void input_close(input *file);

/* Sends the file as the request's body, under the type that it seems to have, and with the
 * conditions of --new and --if-version. NULL if that failed. */
tdc_reply *send_file(invocation *in, tdc_request request, const input *file, const char *format);

typedef struct file_part {
    const char *path;
    const char
        *columns; /* of a CSV file, or NULL for all. Without a comma it is one, as a vector. */
} file_part;

/* Reads one entry into an empty bundle, just as the daemon would. The bundle needs td_bundle_fini
 * either way. */
status read_tensor_file(invocation *in, file_part part, td_bundle *bundle);

/* Reads the operand PROGRAM, which is text, a file, @FILE or "-". */
status open_program(invocation *in, const char *operand, input *file);
/* Sets in->program to its text. */
status decode_program(invocation *in, const input *file);

/* Where a reply goes as it came. A file appears whole or not at all. */
typedef struct output {
    const char *path;
    const char *format; /* NULL if the reply is to be printed for people instead */
    FILE *stream;
    const char *target; /* what the unfinished file will replace, if there is one */
    bool to_terminal, ends_in_newline;
    td_buffer held; /* text for a terminal, to be made harmless */
} output;

/* Takes the format from --format, the path's extension or --json. `path` may be NULL or "-". */
status output_open(invocation *in, const char *path, const char *fallback_format, output *out);
tdc_sink output_sink(output *out);
/* Writes one tensor in the output's format, just as the daemon would. */
status output_tensor(invocation *in, output *out, td_tensor *tensor);
/* Keeps the file only if `so_far` is DONE. Returns the status from here on. */
status output_close(output *out, status so_far);
/* Safe in a signal handler. */
void output_abandon(void);

/* Sends the request with format= and the query of the options, and its reply to `out`. */
status download(invocation *in, tdc_request request, output *out);

#endif
