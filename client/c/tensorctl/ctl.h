/* tensorctl's command line: the tables that define it, and one invocation of it. */
#ifndef TD_CLIENT_C_TENSORCTL_CTL_H
#define TD_CLIENT_C_TENSORCTL_CTL_H

#include <stdio.h>

#include "client/c/tensord_client.h"
#include "core/base/arena.h"
#include "core/base/buffer.h"

/* Each exit status, and what it means. */
#define STATUSES(X)                                                                        \
    X(DONE, 0, "success")                                                                  \
    X(REFUSED, 1, "the daemon refused the data or the program, or health found it unwell") \
    X(USAGE, 2, "the command line is wrong")                                               \
    X(MISSING, 3, "there is no such tensor, graph, op or job")                             \
    X(UNREACHABLE, 4, "the daemon was not reached, and nothing was done")                  \
    X(DENIED, 5, "the token is missing or wrong, or may not do this")                      \
    X(CONFLICT, 6, "another write came first, or --if-version or --new did not hold")      \
    X(EXHAUSTED, 7, "the daemon is busy, or out of time, memory or disk")                  \
    X(BAD_FILE, 8, "a file here could not be read or written")                             \
    X(UNANSWERED, 9, "no whole reply came, so a write may or may not have been done")      \
    X(INTERRUPTED, 130, "interrupted by Ctrl-C")

typedef enum status {
#define STATUS_ENUM(id, number, meaning) id = number,
    STATUSES(STATUS_ENUM)
#undef STATUS_ENUM
} status;

typedef enum option_id {
#define OPTION(id, ...) OPTION_##id,
#include "client/c/tensorctl/options.h"
#undef OPTION
    OPTION_COUNT
} option_id;

typedef uint64_t option_set;
#define O(id) ((option_set)1 << OPTION_##id)
#define COMMON_OPTIONS (O(HELP) * 2 - 1)

typedef struct option {
    const char *name;
    const char *value; /* what help calls it, or NULL for a switch */
    const char *help;
    char letter;
    bool is_query;       /* it goes to the daemon as the query parameter of its name */
    const char *choices; /* for completion, parted by spaces */
} option;

extern const option options[OPTION_COUNT];

/* What an operand completes to. */
typedef enum subject {
    ANY_FILE,
    A_TENSOR,
    A_GRAPH,
    AN_OP,
    A_JOB,
    A_COMMAND,
    A_SHELL,
    NOTHING
} subject;

typedef struct invocation invocation;

typedef struct command {
    const char *name;     /* one word or two */
    const char *operands; /* as help shows them: [X] is optional, and X... repeats */
    const char *summary;  /* NULL keeps the command out of help */
    status (*run)(invocation *in);
    option_set accepts; /* beside the common ones */
    subject first, rest;
    const char *details, *example; /* optional; an example is a line of arguments each */
    const char *heading;           /* that starts here, in help */
    bool offline;                  /* it gets no client */
} command;

extern const command commands[], *const commands_end;

typedef struct given_option {
    option_id id;
    const char *value; /* "true" for a switch */
} given_option;

struct invocation {
    td_ctx *cx; /* holds failures of allocation, for main to report */
    td_arena arena;
    const command *command;
    td_names operands;
    given_option *given; /* in their order */
    size_t given_count;
    tdc_client *client;
    const char *program, *program_file; /* where known, to show the place of an error */
    const char *subject; /* the file that an error is about, where there are several */
};

/* ---- arguments.c ---- */

/* Leaves `command` NULL if there is none. */
status read_arguments(invocation *in, int argc, char **argv);
/* The option that this argument names, or OPTION_COUNT. */
option_id find_option(const char *argument);
bool is_option(const char *argument);
/* The command that the first words name, or NULL. It takes those words off. */
const command *take_command(td_names *words);
status refuse_command(td_names words);

/* The last value given, or NULL. */
const char *option_value(const invocation *in, option_id id);
/* Leaves `number` alone if the option is not given. */
status option_number(const invocation *in, option_id id, double *number);
/* The given options that are query parameters, then `extra`. */
td_name_map option_query(invocation *in, td_name_map extra);
/* The values of a repeated option, each cut at its commas. NULL `items` if it is not given. */
td_names option_names(invocation *in, option_id id);
/* The values of a repeated option, each cut at its first `=`. */
status option_pairs(invocation *in, option_id id, td_name_map *pairs);
/* Text that lives as long as the invocation. It is empty if there was no memory. */
const char *format_text(invocation *in, const char *format, ...) TD_PRINTF(2);
/* Likewise, of a buffer's text. It frees the buffer. */
const char *take_text(invocation *in, td_buffer *buffer);

/* ---- report.c ---- */

/* These print to standard error, and return the exit status. */
status fail(status code, const char *format, ...) TD_PRINTF(2);
status fail_request(invocation *in);
/* Takes the context's error, which is about that file's contents. */
status fail_on_file(invocation *in, const char *path);

/* ---- The commands ---- */

typedef status action(invocation *in);

action put_tensor, patch_tensor, get_tensor, list_tensors, remove_tensors, import_tensors,
    export_tensors;
action put_graph, get_graph, list_graphs, remove_graphs;
action call_verb, call_op, list_ops;
action list_jobs, show_job, wait_for_job, cancel_jobs;
action show_status, check_health;
action show_help, print_manual, print_completion, complete_words;

/* ---- main.c ---- */

/* Set by the first SIGINT, SIGTERM or SIGHUP. */
extern atomic_bool interrupted;

/* Gives the invocation its client. */
status open_client(invocation *in);

#endif
