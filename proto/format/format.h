/* The formats of whole bodies, as one table, and the choice among them. */
#ifndef TD_PROTO_FORMAT_FORMAT_H
#define TD_PROTO_FORMAT_FORMAT_H

#include "proto/body/bundle.h"
#include "proto/body/payload.h"

/* Whether a body is one tensor, or several under their names. */
typedef enum td_arity {
    TD_ONE,
    TD_SEVERAL
} td_arity;

/* What a query may say about a CSV file: each parameter's text, or NULL for detection. */
typedef struct td_csv_options {
    const char *column, *columns, *decimal, *delimiter, *header, *missing, *skip, *labels;
} td_csv_options;

/* What the reader is told from outside the body. Zeroed is nothing. */
typedef struct td_hint {
    bool has_dtype, has_shape;
    td_dtype dtype; /* of raw bytes; anything else is converted, and refused if it does not fit */
    td_shape shape; /* of raw bytes, which are rank 1 without it; anything else must have it */
    td_csv_options csv;
    bool may_have_lost_line_ends; /* it is one line, from a client that is known to drop them */
} td_hint;

/* Goes before the message of an error that may come of that. */
#define TD_LOST_LINE_ENDS \
    "the body has no line ends, which curl's -d @FILE drops and its --data-binary @FILE keeps: "

/* What is to be written. */
typedef struct td_contents {
    td_arity arity;
    td_tensors tensors;
    const char *reply; /* JSON text for a format that has metadata, or NULL */
    bool base64;       /* in JSON, `base64` in place of `data` */
} td_contents;

typedef struct td_format {
    const char *name; /* as in `format=` */
    const char *media_type;
    bool several;                   /* it can hold several tensors; every format can hold one */
    double nanoseconds_per_element; /* to write, roughly; 0 if tensors go by reference */
    bool (*recognise)(const td_body *body); /* optional */
    bool (*read)(td_ctx *cx, td_body *body, td_arity arity, const td_hint *hint, td_bundle *out);
    void (*write)(td_payload *out, const td_contents *contents);
} td_format;

extern const td_format td_format_json, td_format_npy, td_format_safetensors, td_format_npz,
    td_format_csv, td_format_raw;

/* In order of preference, and NULL past the last. */
const td_format *td_format_at(size_t index);

static inline bool td_format_holds(const td_format *format, td_arity arity)
{
    return arity == TD_ONE || format->several;
}

typedef struct td_format_list {
    char text[320];
} td_format_list;

/* For messages: the names and media types of those that hold that many. */
td_format_list td_list_formats(td_arity arity);

/* The format of a body, from `name` (the query's `format=`), else its first bytes, else the
 * Content-Type. Either text may be NULL. With `shaped`, application/octet-stream is raw bytes
 * whatever they start with: pass whether the query has `shape=`. Fails with TD_BAD_REQUEST for an
 * unknown name, or TD_UNSUPPORTED_MEDIA_TYPE. */
const td_format *td_format_of_body(td_ctx *cx, const char *name, const char *content_type,
                                   const td_body *body, bool shaped);

/* The format of a reply, from `name`, else the Accept header, else JSON. Either text may be NULL.
 * Fails with TD_BAD_REQUEST for an unknown name, or TD_NOT_ACCEPTABLE. */
const td_format *td_format_of_reply(td_ctx *cx, const char *name, const char *accept,
                                    td_arity arity);

/* Fills a hint from the query's `dtype=` and `shape=` ("2,3"; empty for rank 0), or NULLs. */
bool td_hint_parse(td_ctx *cx, const char *dtype, const char *shape, td_hint *hint);

/* Reads an upload into an empty bundle, which needs td_bundle_fini either way. With TD_ONE it gets
 * exactly one entry. No tensor is left untyped. Names are not checked, as a prefix may follow. */
bool td_format_read(td_ctx *cx, const td_format *format, td_body *body, td_arity arity,
                    const td_hint *hint, td_bundle *out);
/* The same, but a file that has its own dtype and shape keeps them. It needs no kernels. */
bool td_format_read_unconverted(td_ctx *cx, const td_format *format, td_body *body, td_arity arity,
                                const td_hint *hint, td_bundle *out);

#endif
