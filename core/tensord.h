/* The tensord compute library: tensors, programs, and derivatives of programs.
 *
 * This is the only header that a user of libtensord.a needs. Three rules hold throughout:
 *  - A function that can fail takes a td_ctx, returns false or NULL, and leaves the reason in
 *    cx->error. The first error stays until td_ctx_clear.
 *  - Arguments are borrowed. What a function returns is the caller's to _free or _unref, unless it
 *    is const. Every _free and _unref accepts NULL.
 *  - Runtimes, tensors and programs may be shared between threads. Everything else belongs to one
 *    thread at a time. */
#ifndef TENSORD_H
#define TENSORD_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define TD_VERSION "0.1.0"

/* ---- Errors ---- */

/* Each error's enum, wire code and HTTP status. */
#define TD_ERRORS(X)                                         \
    X(BAD_JSON, "bad_json", 400)                             \
    X(BAD_REQUEST, "bad_request", 400)                       \
    X(BAD_TENSOR, "bad_tensor", 400)                         \
    X(BAD_FILE, "bad_file", 400)                             \
    X(SYNTAX_ERROR, "syntax_error", 400)                     \
    X(UNAUTHORIZED, "unauthorized", 401)                     \
    X(FORBIDDEN, "forbidden", 403)                           \
    X(NOT_FOUND, "not_found", 404)                           \
    X(METHOD_NOT_ALLOWED, "method_not_allowed", 405)         \
    X(NOT_ACCEPTABLE, "not_acceptable", 406)                 \
    X(CONFLICT, "conflict", 409)                             \
    X(PRECONDITION_FAILED, "precondition_failed", 412)       \
    X(TOO_LARGE, "too_large", 413)                           \
    X(UNSUPPORTED_MEDIA_TYPE, "unsupported_media_type", 415) \
    X(SHAPE_MISMATCH, "shape_mismatch", 422)                 \
    X(BAD_DTYPE, "bad_dtype", 422)                           \
    X(BAD_ATTRIBUTE, "bad_attribute", 422)                   \
    X(INDEX_OUT_OF_RANGE, "index_out_of_range", 422)         \
    X(UNKNOWN_NAME, "unknown_name", 422)                     \
    X(UNKNOWN_OP, "unknown_op", 422)                         \
    X(NOT_DIFFERENTIABLE, "not_differentiable", 422)         \
    X(UNSUPPORTED, "unsupported", 422)                       \
    X(DIVERGED, "diverged", 422)                             \
    X(CANCELLED, "cancelled", 499)                           \
    X(OVERLOADED, "overloaded", 503)                         \
    X(DEADLINE_EXCEEDED, "deadline_exceeded", 504)           \
    X(OUT_OF_MEMORY, "out_of_memory", 507)                   \
    X(STORAGE_FAILED, "storage_failed", 507)                 \
    X(DEVICE_FAILED, "device_failed", 500)

typedef enum td_code {
    TD_OK,
#define TD_ERROR_ENUM(id, name, status) TD_##id,
    TD_ERRORS(TD_ERROR_ENUM)
#undef TD_ERROR_ENUM
} td_code;

typedef struct td_error {
    td_code code;
    char message[640]; /* may quote the user's bytes, and may be cut inside a UTF-8 sequence */
    char at[320];      /* "program:1:7", a path such as "inputs/x", or empty */
} td_error;

const char *td_code_name(td_code code);
int td_code_status(td_code code);

/* ---- Runtime and context ---- */

typedef enum td_isa {
    TD_ISA_BEST, /* in td_options only: the best that the CPU has */
    TD_ISA_PORTABLE,
    TD_ISA_NEON,
    TD_ISA_AVX2,
    TD_ISA_AVX512,
    TD_ISA_COUNT
} td_isa;

/* Zero in any field means its default. */
typedef struct td_options {
    int workers; /* default: the CPUs that this process may run on */
    td_isa isa;
    size_t max_memory; /* default: no limit */
    bool no_passes;    /* runs graphs as written, with no folding, merging or fusion */
} td_options;

/* A memory budget, a worker pool and the caches. It must outlive all that was made with it. */
typedef struct td_runtime td_runtime;

td_runtime *td_runtime_new(const td_options *options, td_error *error);
void td_runtime_free(td_runtime *runtime);

/* One strand of work on a runtime: where its memory comes from, when it must stop, what failed. */
typedef struct td_ctx {
    const atomic_bool *cancel; /* optional; once true, work stops with TD_CANCELLED */
    uint64_t deadline;         /* optional; on td_now's clock */
    td_error error;

    /* The library's own. */
    td_runtime *runtime;
    struct td_heap *heap;
    struct td_pool *pool; /* NULL keeps all work on the calling thread */
    td_isa isa;
    bool yields;   /* between pieces of work, this thread serves the pool's short tasks */
    void *scratch; /* see td_parallel */
} td_ctx;

void td_ctx_init(td_ctx *cx, td_runtime *runtime);
void td_ctx_fini(td_ctx *cx);
void td_ctx_clear(td_ctx *cx);

/* Zero in any field means its default. */
typedef struct td_cuda_options {
    size_t max_memory; /* of the GPU's; default: nine tenths of what is free */
    /* The least work that goes to the GPU, in td_eval_cost's nanoseconds. The default is 200,000,
     * and anything between 0 and 1 sends all. */
    double threshold;
    bool tf32; /* lets float32 products and convolutions round their factors to 11 bits */
} td_cuda_options;

/* From now on, the calls on the context's runtime that gain from it run on the first GPU that CUDA
 * shows. Call it before any other use of the runtime. It needs a build with CUDA=1. */
bool td_runtime_use_cuda(td_ctx *cx, const td_cuda_options *options);

/* Monotonic nanoseconds. */
uint64_t td_now(void);

/* ---- Tensors ---- */

#define TD_MAX_RANK 16

/* In promotion order. */
typedef enum td_dtype {
    TD_BOOL,
    TD_UINT8,
    TD_INT8,
    TD_INT16,
    TD_INT32,
    TD_INT64,
    TD_FLOAT16,
    TD_BFLOAT16,
    TD_FLOAT32,
    TD_FLOAT64,
    TD_DTYPE_COUNT
} td_dtype;

typedef struct td_shape {
    int rank;
    int64_t dims[TD_MAX_RANK];
} td_shape;

/* Dense, row-major and reference-counted. Its maker fills it, and nobody writes it after that. */
typedef struct td_tensor {
    td_dtype dtype;
    bool untyped; /* float64 numbers that take the dtype of the typed float they meet */
    td_shape shape;
    size_t bytes;
    void *data; /* bools are bytes that hold 0 or 1 */
} td_tensor;

/* Copies `data`, or leaves the elements unset if it is NULL. */
td_tensor *td_tensor_new(td_ctx *cx, td_dtype dtype, const td_shape *shape, const void *data);
/* A tensor with no elements behind it (`data` is NULL), for TD_SHAPES. */
td_tensor *td_tensor_new_abstract(td_ctx *cx, td_dtype dtype, const td_shape *shape);
td_tensor *td_tensor_ref(td_tensor *tensor);
void td_tensor_unref(td_tensor *tensor);

/* ---- Programs ---- */

#define TD_MAX_PROGRAM_BYTES (4 << 20)
#define TD_MAX_NESTING 128
#define TD_MAX_CALL_DEPTH 16
#define TD_MAX_NODES 500000

/* Named expressions over free names, with no shapes or dtypes yet. Immutable. */
typedef struct td_program td_program;

td_program *td_program_parse(td_ctx *cx, const char *text);
td_program *td_program_ref(td_program *program);
void td_program_unref(td_program *program);

/* ---- Calls ---- */

typedef enum td_verb {
    TD_RUN,
    TD_SHAPES,
    TD_GRAD,
    TD_VJP,
    TD_JVP,
    TD_HVP,
    TD_JACOBIAN,
    TD_HESSIAN,
    TD_TRAIN, /* for td_trainer_new; all the others are for td_eval_new */
    TD_VERB_COUNT
} td_verb;

typedef struct td_named {
    const char *name;
    td_tensor *tensor;
} td_named;

typedef struct td_tensors {
    const td_named *items;
    size_t count;
} td_tensors;

typedef struct td_names {
    const char *const *items;
    size_t count;
} td_names;

/* Where a call finds stored tensors and graphs. Any function may be NULL. */
typedef struct td_scope {
    void *self;
    /* Sets tensors[i] to a new reference or NULL, all as of one instant. A call asks once for its
     * inputs. It also asks, before that, whether names like `x.shape` are stored, and afterwards
     * for a trainer's state. All this is within its _new function. */
    bool (*pin)(td_ctx *cx, void *self, td_names names, td_tensor **tensors);
    /* A new reference to the graph that call("name") means, or NULL if there is none. */
    td_program *(*graph)(void *self, const char *name);
    /* Shows `visit` some of the stored tensors' names, so that an error can offer the nearest. */
    void (*list)(void *self, void (*visit)(void *arg, const char *name), void *arg);
} td_scope;

typedef struct td_name_pair {
    const char *key, *value;
} td_name_pair;

typedef struct td_name_map {
    const td_name_pair *items;
    size_t count;
} td_name_map;

typedef enum td_method {
    TD_SGD,
    TD_ADAM,
    TD_ADAMW,
    TD_LBFGS,
    TD_METHOD_COUNT
} td_method;

typedef enum td_schedule_kind {
    TD_CONSTANT,
    TD_LINEAR,
    TD_COSINE,
    TD_SCHEDULE_COUNT
} td_schedule_kind;

/* Start from td_optimizer_defaults. docs/training.md explains each setting. */
typedef struct td_optimizer {
    td_method method;

    /* Of all but L-BFGS. */
    double lr, weight_decay;
    double clip_norm; /* infinity is none */
    td_schedule_kind schedule;
    int64_t warmup_steps, total_steps;

    double momentum; /* SGD */
    bool nesterov;
    double betas[2], eps; /* Adam and AdamW */
    double tolerance;     /* L-BFGS */
    int64_t history;
} td_optimizer;

td_optimizer td_optimizer_defaults(td_method method);

/* Zeroed lets every step see the whole inputs. */
typedef struct td_batch {
    int64_t size;
    td_names over; /* the free names to cut along their first axis */
    bool shuffle;
} td_batch;

#define TD_MAX_STEPS 10000000

typedef struct td_training {
    td_optimizer optimizer;
    td_batch batch;
    int64_t steps, epochs; /* one or neither: the default is 1 step, or 1000 of L-BFGS */
    const char *state;     /* the prefix of the state's stored names, or NULL to start afresh */
    td_name_map update;    /* from a stored free name to the value that it gets after each step */
    td_name_map origins;   /* from an input that is a stored tensor to its stored name */
} td_training;

typedef struct td_call {
    td_verb verb;
    td_program *program;
    td_tensors inputs;
    td_names outputs;      /* NULL `items` means the program's own outputs */
    const char *of;        /* NULL means the program's first output */
    bool of_may_be_last;   /* or, if that output is no float scalar, the program's last value */
    td_names wrt;          /* free names; `*` is a wildcard over the float ones */
    td_tensors tangents;   /* by free name */
    td_tensors cotangents; /* by named value */
    /* Optional. `of` then stands for the sum of its elements times these, which may have any shape
     * with as many elements. The name is for errors. */
    td_named weights;
    bool seeded;
    uint64_t seed;
    bool training;
    bool profile;
    const td_scope *scope; /* optional */
    td_training train;
} td_call;

/* One tensor of a call's answer. Its path is "group/name", or "group/name/by" in a Hessian. */
typedef struct td_result {
    const char *group; /* "outputs", "grads", "tangents", "hvp", "jacobian" or "hessian" */
    const char *name;
    const char *by;
    td_dtype dtype;
    td_shape shape;
    td_tensor *tensor; /* NULL until the call has run, and always for TD_SHAPES */
} td_result;

/* Results of one group are adjacent, and so are those of one name. */
typedef struct td_results {
    const td_result *items;
    size_t count;
} td_results;

typedef struct td_profile_step {
    const char *op;
    td_dtype dtype;
    td_shape shape;
    uint64_t nanoseconds;
    const char *device; /* "cpu" or "cuda" */
} td_profile_step;

typedef struct td_profile {
    const td_profile_step *steps;
    size_t count;
    size_t peak_bytes;
} td_profile;

/* A call on its way: bound to its inputs, then planned, then run. It borrows all that the call
 * points to, and owns its results. */
typedef struct td_eval td_eval;

/* Resolves names, pins stored inputs and looks in the plan cache. Computes nothing. */
td_eval *td_eval_new(td_ctx *cx, const td_call *call);
bool td_eval_is_planned(const td_eval *eval);
/* Plans the call unless it is planned. Its results' types and its cost are known after that. */
bool td_eval_plan(td_ctx *cx, td_eval *eval);
/* A rough guess of the run's time on one core, in nanoseconds. */
double td_eval_cost(const td_eval *eval);
/* Plans if need be, then computes. */
bool td_eval_run(td_ctx *cx, td_eval *eval);
td_results td_eval_results(const td_eval *eval);
/* The result with that group and name, or NULL. It lives as long as `eval`. */
const td_tensor *td_eval_find(const td_eval *eval, const char *group, const char *name);
/* Empty unless the call asked for it. */
td_profile td_eval_profile(const td_eval *eval);
void td_eval_free(td_eval *eval);

/* ---- Training ---- */

/* A call of TD_TRAIN on its way. It reads stored tensors through the call's scope, changes private
 * copies of them, and gives those out to be stored. It borrows all that the call points to. After
 * a failure it can only be freed. */
typedef struct td_trainer td_trainer;

typedef struct td_outcome {
    int64_t steps, most_steps; /* of this call: so far, and at its end unless it stops early */
    double loss, grad_norm;    /* from before the latest update */
    bool finished;
    bool converged;    /* L-BFGS is within its tolerance */
    td_tensor *losses; /* once it has finished: one for each step */
} td_outcome;

/* As for an eval, but the cost is that of one step. */
td_trainer *td_trainer_new(td_ctx *cx, const td_call *call);
bool td_trainer_is_planned(const td_trainer *trainer);
bool td_trainer_plan(td_ctx *cx, td_trainer *trainer);
double td_trainer_cost(const td_trainer *trainer);
/* Takes one step, unless it has finished. Only the first allocates, and the first after each
 * checkpoint. Fails with TD_DIVERGED at a loss or a gradient that is not finite. */
bool td_trainer_step(td_ctx *cx, td_trainer *trainer);
/* It stays up to date for as long as the trainer lives. */
const td_outcome *td_trainer_outcome(const td_trainer *trainer);
/* The stored names of what it changes: the parameters, the targets of `update`, then any state. */
td_names td_trainer_names(const td_trainer *trainer);
/* Their present values, which no later step will write. They are borrowed until the next step. */
td_tensor *const *td_trainer_checkpoint(td_ctx *cx, td_trainer *trainer);
/* The outputs of the last step. They have types once it is planned, and tensors once finished. */
td_results td_trainer_results(const td_trainer *trainer);
/* Each time is the sum over all steps. */
td_profile td_trainer_profile(const td_trainer *trainer);
void td_trainer_free(td_trainer *trainer);

#endif
