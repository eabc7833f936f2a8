/* The headers and query parameters that a request is read for. */
#ifndef SERVER_REQUEST_FIELDS_H
#define SERVER_REQUEST_FIELDS_H

/* A repeated header is joined with commas. */
#define HEADERS(X)                                         \
    X(ACCEPT, "Accept")                                    \
    X(AUTHORIZATION, "Authorization")                      \
    X(CONTENT_ENCODING, "Content-Encoding")                \
    X(CONTENT_LENGTH, "Content-Length")                    \
    X(CONTENT_TYPE, "Content-Type")                        \
    X(EXPECT, "Expect")                                    \
    X(HOST, "Host")                                        \
    X(IDEMPOTENCY_KEY, "Idempotency-Key")                  \
    X(IF_MATCH, "If-Match")                                \
    X(IF_NONE_MATCH, "If-None-Match")                      \
    X(INFERENCE_LENGTH, "Inference-Header-Content-Length") \
    X(ORIGIN, "Origin")                                    \
    X(PREFER, "Prefer")                                    \
    X(PREFLIGHT_METHOD, "Access-Control-Request-Method")   \
    X(TRANSFER_ENCODING, "Transfer-Encoding")              \
    X(USER_AGENT, "User-Agent")                            \
    X(WORKSPACE, "Tensord-Workspace")

/* Every query parameter. A route lists those that it takes. */
#define PARAMETERS(X)         \
    X(AFTER, "after")         \
    X(COLUMN, "column")       \
    X(COLUMNS, "columns")     \
    X(DATA, "data")           \
    X(DECIMAL, "decimal")     \
    X(DELIMITER, "delimiter") \
    X(DTYPE, "dtype")         \
    X(ENCODING, "encoding")   \
    X(FORMAT, "format")       \
    X(HEADER, "header")       \
    X(LABELS, "labels")       \
    X(LIMIT, "limit")         \
    X(MISSING, "missing")     \
    X(OVERWRITE, "overwrite") \
    X(PREFIX, "prefix")       \
    X(SHAPE, "shape")         \
    X(SKIP, "skip")           \
    X(SLICE, "slice")         \
    X(TTL, "ttl")             \
    X(WAIT, "wait")

#define HEADER_ENUM(id, name) HEADER_##id,
#define PARAMETER_ENUM(id, name) QUERY_##id,
enum {
    HEADERS(HEADER_ENUM) HEADER_COUNT
};
enum {
    PARAMETERS(PARAMETER_ENUM) QUERY_COUNT
};
#undef HEADER_ENUM
#undef PARAMETER_ENUM

extern const char *const header_names[HEADER_COUNT];
extern const char *const parameter_names[QUERY_COUNT];

#endif
