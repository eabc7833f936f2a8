/* The tables from which come the parser, help, the man page and completion. */
#include "client/c/tensorctl/ctl.h"
#include "core/base/arith.h"

_Static_assert(OPTION_COUNT <= 64, "an option_set has 64 bits");

const option options[OPTION_COUNT] = {
#define OPTION(id, ...) {__VA_ARGS__},
#include "client/c/tensorctl/options.h"
#undef OPTION
};

#define CSV                                                                                    \
    (O(COLUMNS) | O(COLUMN) | O(MISSING) | O(LABELS) | O(DELIMITER) | O(DECIMAL) | O(HEADER) | \
     O(SKIP))
#define UPLOAD (O(FORMAT) | O(DTYPE) | O(SHAPE) | O(IF_VERSION) | CSV)
#define RESULTS (O(OUTPUT) | O(FORMAT) | O(ALL))
#define COMPUTE (RESULTS | O(STORE) | O(SEED) | O(TRAINING) | O(DETACH))
#define DEFINE (O(GRAPH) | O(OUTPUTS) | O(BIND))
#define VERB (COMPUTE | DEFINE | O(PROFILE))
#define TRAIN                                                                                 \
    (O(OPTIMIZER) | O(LR) | O(SET) | O(STEPS) | O(EPOCHS) | O(BATCH) | O(OVER) | O(SHUFFLE) | \
     O(STATE) | O(UPDATE) | O(COMMIT_EVERY) | O(DISTRIBUTED))

#define CALL "PROGRAM [NAME=VALUE]..."
#define VALUES                                                                              \
    "A VALUE is numbers such as [[1,2],[3,4]], a file such as x.npy or @FILE, a column or " \
    "several such as t.csv:a,b, or the name of a stored tensor."
#define PROGRAMS                                                                                  \
    "PROGRAM reads like NumPy. It may also be a file, or - for standard input. A free name with " \
    "no NAME=VALUE is the stored tensor of that name. " VALUES

const command commands[] = {
    {"put", "NAME FILE", "store a tensor from a file, or from numbers", put_tensor,
     UPLOAD | O(TTL) | O(NEW), A_TENSOR, ANY_FILE,
     "FILE is CSV, JSON, npy, npz or safetensors, gzipped or not, or raw bytes with --dtype and "
     "--shape. It may be - for standard input, or the numbers themselves.",
     "put W '[[1,2],[3,4]]'\nput X people.csv --columns height,weight --dtype float32",
     .heading = "Tensors"},
    {"get", "NAME", "print a tensor, or save it", get_tensor, RESULTS | O(SLICE), A_TENSOR,
     .details = "Of a tensor with more than 1,000 elements, only the edges are fetched and shown.",
     .example = "get W --slice 0,:\nget W -o W.npy"},
    {"patch", "NAME FILE", "overwrite part of a tensor", patch_tensor, UPLOAD | O(SLICE), A_TENSOR,
     .details = "FILE is as for put, and is broadcast.", .example = "patch W 0 --slice :,1"},
    {"ls", "[PREFIX]", "list tensors", list_tensors, .first = A_TENSOR},
    {"rm", "[NAME]...", "delete tensors", remove_tensors, O(PREFIX) | O(FORCE) | O(IF_VERSION),
     A_TENSOR, A_TENSOR, .example = "rm X\nrm --prefix adam."},
    {"import", "FILE", "store every tensor of an npz, safetensors or JSON file", import_tensors,
     O(PREFIX) | O(FORMAT) | O(DTYPE) | O(TTL) | O(NEW), .details = "It stores all or none.",
     .example = "import model.safetensors --prefix mlp."},
    {"export", "FILE", "save tensors as one npz or safetensors file", export_tensors,
     O(PREFIX) | O(FORMAT),
     .details = "The prefix is taken off the names. FILE may be - for standard output.",
     .example = "export model.npz --prefix mlp."},

    {"run", CALL, "compute a program's outputs", call_verb, VERB, .details = PROGRAMS,
     .example = "run 'softmax(x)' x=[1,2,3]\nrun 'W @ W.T' --store G", .heading = "Computing"},
    {"grad", CALL, "compute a value and its gradients", call_verb, VERB | O(WRT) | O(OF),
     .details = PROGRAMS,
     .example = "grad 'sum(x * x)' x=[1,2,3] --wrt x\ngrad 'sum(W ** 3)' --wrt W --store dW"},
    {"train", CALL, "minimise a value over stored tensors", call_verb,
     (VERB & ~O(TRAINING)) | O(WRT) | O(OF) | TRAIN,
     .details = "It stores the new values of --wrt. Ctrl-C cancels it, and leaves the last "
                "commit. " PROGRAMS,
     .example = "train 'sum((W @ W - 1) ** 2)' --wrt W --optimizer lbfgs\n"
                "train 'mean((x @ W) ** 2)' x=G --wrt W --batch 1 --over x --epochs 5"},
    {"jacobian", CALL, "compute all first derivatives", call_verb, VERB | O(WRT) | O(OF),
     .details = PROGRAMS, .example = "jacobian 'softmax(x)' x=[1,2] --wrt x"},
    {"hessian", CALL, "compute all second derivatives", call_verb, VERB | O(WRT) | O(OF),
     .details = PROGRAMS, .example = "hessian 'sum(x ** 3)' x=[1,2] --wrt x"},
    {"jvp", CALL, "compute a Jacobian times a vector", call_verb, VERB | O(TANGENT),
     .details = PROGRAMS, .example = "jvp 'x * x' x=[1,2] --tangent x=[1,0]"},
    {"vjp", CALL, "compute a vector times a Jacobian", call_verb, VERB | O(WRT) | O(COTANGENT),
     .details = PROGRAMS, .example = "vjp 'y = x * x' x=[1,2] --cotangent y=[1,0] --wrt x"},
    {"hvp", CALL, "compute a Hessian times a vector", call_verb, VERB | O(WRT) | O(OF) | O(TANGENT),
     .details = PROGRAMS, .example = "hvp 'sum(x ** 3)' x=[1,2] --tangent x=[1,0]"},
    {"shapes", CALL, "find the outputs' dtypes and shapes, computing nothing", call_verb, DEFINE,
     .details = PROGRAMS " Here it may also be a type, such as float32[32,784].",
     .example = "shapes 'x @ W' 'x=float32[32,2]'"},
    {"op", "OP [VALUE]... [ATTRIBUTE=SETTING]...", "apply one op", call_op, COMPUTE, AN_OP,
     A_TENSOR, .details = VALUES,
     .example = "op matmul W [[1],[1]]\nop sum W axis=0 --store totals"},
    {"ops", "[OP]", "list the ops, or describe one", list_ops, .first = AN_OP},

    {"graph put", "NAME PROGRAM", "store a program or an ONNX model as a graph", put_graph,
     O(OUTPUTS) | O(BIND) | O(FORMAT) | O(OVERWRITE) | O(NEW) | O(IF_VERSION), A_GRAPH,
     .details = "PROGRAM is text, or - for standard input, or a file: a program, a definition in "
                "JSON, or an ONNX model. Call the graph with --graph NAME.",
     .example = "graph put f 'sum(tanh(x @ W))'\ngrad --graph f x=[[1,0]] --wrt W",
     .heading = "Graphs"},
    {"graph get", "NAME", "print a graph, or save it", get_graph, O(OUTPUT) | O(FORMAT), A_GRAPH,
     .details = "With -o FILE.onnx, an imported model is saved with its weights as they are now.",
     .example = "graph get f --format dot"},
    {"graph ls", "[PREFIX]", "list graphs", list_graphs, .first = A_GRAPH},
    {"graph rm", "NAME...", "delete graphs", remove_graphs, O(FORCE), A_GRAPH, .rest = A_GRAPH},

    {"jobs ls", "", "list jobs", list_jobs, .first = NOTHING, .heading = "Jobs"},
    {"jobs show", "ID", "show a job's state", show_job, .first = A_JOB},
    {"jobs wait", "ID", "wait for a job, and print its result", wait_for_job, O(OUTPUT) | O(ALL),
     A_JOB,
     .details = "Ctrl-C leaves the job running. The result has the format that the job was "
                "started with: safetensors, unless --format or --json said otherwise."},
    {"jobs cancel", "ID...", "cancel jobs", cancel_jobs, .first = A_JOB, .rest = A_JOB},

    {"status", "", "show the daemon's version, memory and workspace", show_status, .first = NOTHING,
     .heading = "The daemon, and help"},
    {"health", "", "exit with 0 if the daemon is ready, and with 1 if not", check_health, O(WAIT),
     NOTHING, .details = "It needs no token, and suits a container's health check.",
     .example = "health --wait 10"},
    {"completion", "SHELL", "print the completion script for bash, zsh or fish", print_completion,
     .first = A_SHELL, .offline = true},
    {"help", "[COMMAND]...", "describe a command, with examples", show_help, .first = A_COMMAND,
     .rest = A_COMMAND, .offline = true},

    {"_manual", "", .run = print_manual, .offline = true},
    {"_complete", "[WORD]...", .run = complete_words, .offline = true},
};

const command *const commands_end = commands + TD_COUNT_OF(commands);
