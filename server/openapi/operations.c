/* The table of descriptions. */
#include "server/openapi/operations.h"

#include <string.h>

#include "core/base/arith.h"

#define UMBRIDGE "UM-Bridge"
#define OIP "Open Inference Protocol"

#define OK(response) .replies = {{"200", response}}
#define CACHED(response) .replies = {{"200", response}, {"304", "NotModified"}}
#define CREATED(response) .replies = {{"200", response}, {"201", response}}
#define NO_CONTENT .replies = {{"204", "Empty"}}

/* A route with {verb} has each verb's summary, body and reply, and its id follows the verb. */
static const operation operations[] = {
    {"POST", "/v1/{verb}", "Calls", .id = ""},
    {"POST", "/v1/graphs/{name}/{verb}", "Calls", .id = "Graph", .name = "graph"},
    {"POST", "/v1/ops/{name}", "Ops", "callOp", "Compute one op", OK("OpResult"), .name = "op",
     .body = "OpCall"},
    {"GET", "/v1/ops", "Ops", "listOps", "List the ops", OK("Ops")},

    {"GET", "/v1/tensors/{name}", "Tensors", "getTensor", "Read a tensor, or a part of it",
     CACHED("Tensor"), .name = "tensor"},
    {"PUT", "/v1/tensors/{name}", "Tensors", "putTensor", "Create or replace a tensor",
     CREATED("Uploaded"), .name = "tensor", .body = "Upload"},
    {"PATCH", "/v1/tensors/{name}", "Tensors", "patchTensor",
     "Overwrite a part of a tensor with the body, broadcast", OK("Uploaded"), .name = "tensor",
     .body = "Upload"},
    {"DELETE", "/v1/tensors/{name}", "Tensors", "deleteTensor", "Delete a tensor", NO_CONTENT,
     .name = "tensor"},
    {"GET", "/v1/tensors", "Tensors", "listTensors", "List or export tensors", OK("Tensors"),
     .format = "format.several"},
    {"POST", "/v1/tensors", "Tensors", "importTensors", "Store several tensors at once",
     OK("Imported"), .format = "format.several", .body = "Uploads"},
    {"DELETE", "/v1/tensors", "Tensors", "deleteTensors",
     "Delete every tensor under a prefix, which must not be empty", OK("Deleted")},

    {"GET", "/v1/graphs/{name}", "Graphs", "getGraph", "Read a graph's definition", CACHED("Graph"),
     .name = "graph", .format = "format.drawing"},
    {"PUT", "/v1/graphs/{name}", "Graphs", "putGraph", "Check and store a graph", CREATED("Graph"),
     .name = "graph", .format = "format.definition", .body = "Definition"},
    {"DELETE", "/v1/graphs/{name}", "Graphs", "deleteGraph", "Delete a graph", NO_CONTENT,
     .name = "graph"},
    {"GET", "/v1/graphs", "Graphs", "listGraphs", "List the graphs", OK("Graphs")},

    {"GET", "/v1/jobs/{name}", "Jobs", "getJob", "Read a job", OK("Job"), .name = "job"},
    {"GET", "/v1/jobs/{name}/result", "Jobs", "getJobResult",
     "Get a job's reply, or the job while it is unfinished",
     .replies = {{"200", "JobResult"}, {"202", "Job"}}, .name = "job"},
    {"DELETE", "/v1/jobs/{name}", "Jobs", "cancelJob",
     "Cancel a job, and wait until it has stopped", OK("Job"), .name = "job"},
    {"GET", "/v1/jobs", "Jobs", "listJobs", "List the jobs", OK("Jobs")},

    {"GET", "/v1/status", "Daemon", "getStatus", "Read the settings, limits and memory",
     OK("Status")},
    {"GET", "/metrics", "Daemon", "getMetrics", "Read the metrics", OK("Metrics")},
    {"GET", "/healthz", "Daemon", "checkHealth", "Ask whether the daemon is alive", OK("Health")},
    {"GET", "/readyz", "Daemon", "checkReadiness", "Ask whether it takes new work", OK("Health")},
    {"GET", "/openapi.json", "Daemon", "getOpenApi", "Read this document", OK("Document")},
    {"GET", "/", "Daemon", "getConsole", "Open the console", OK("ConsoleFile")},
    {"GET", "/console/{name}", "Daemon", "getConsoleFile", "Read one of the console's files",
     OK("ConsoleFile"), .name = "file"},

    {"GET", "/Info", UMBRIDGE, "umInfo", "List the models", OK("um.Info")},
    {"POST", "/ModelInfo", UMBRIDGE, "umModelInfo", "Ask what a model supports", OK("um.Support"),
     .body = "um.Model"},
    {"POST", "/InputSizes", UMBRIDGE, "umInputSizes", "Get the lengths of a model's inputs",
     OK("um.InputSizes"), .body = "um.Model"},
    {"POST", "/OutputSizes", UMBRIDGE, "umOutputSizes", "Get the lengths of a model's outputs",
     OK("um.OutputSizes"), .body = "um.Model"},
    {"POST", "/Evaluate", UMBRIDGE, "umEvaluate", "Compute a model's outputs", OK("um.Vectors"),
     .body = "um.Evaluate"},
    {"POST", "/Gradient", UMBRIDGE, "umGradient", "Compute a vector-Jacobian product",
     OK("um.Vector"), .body = "um.Gradient"},
    {"POST", "/ApplyJacobian", UMBRIDGE, "umApplyJacobian", "Compute a Jacobian-vector product",
     OK("um.Vector"), .body = "um.ApplyJacobian"},
    {"POST", "/ApplyHessian", UMBRIDGE, "umApplyHessian", "Compute a Hessian-vector product",
     OK("um.Vector"), .body = "um.ApplyHessian"},

    {"POST", "/v2/models/{name}/infer", OIP, "oipInfer", "Run a model", OK("oip.Outputs"),
     .name = "graph", .body = "oip.Inputs"},
    {"POST", "/v2/models/{name}/versions/{version}/infer", OIP, "oipInferAtVersion",
     "Run a model, at a version", OK("oip.Outputs"), .name = "graph", .body = "oip.Inputs"},
    {"GET", "/v2/models/{name}", OIP, "oipModel", "Read a model's metadata", OK("oip.Model"),
     .name = "graph"},
    {"GET", "/v2/models/{name}/versions/{version}", OIP, "oipModelAtVersion",
     "Read a model's metadata, at a version", OK("oip.Model"), .name = "graph"},
    {"GET", "/v2/models/{name}/ready", OIP, "oipModelReady", "Ask whether a model is ready",
     OK("oip.ModelReady"), .name = "graph"},
    {"GET", "/v2/models/{name}/versions/{version}/ready", OIP, "oipModelReadyAtVersion",
     "Ask whether a model is ready, at a version", OK("oip.ModelReady"), .name = "graph"},
    {"GET", "/v2", OIP, "oipServer", "Read the server's metadata", OK("oip.Server")},
    {"GET", "/v2/", OIP, "oipServerWithSlash", "Read the server's metadata", OK("oip.Server")},
    {"GET", "/v2/health/live", OIP, "oipLive", "Ask whether the daemon is alive", OK("oip.Health")},
    {"GET", "/v2/health/ready", OIP, "oipReady", "Ask whether it takes new work", OK("oip.Health")},
};

const operation *operation_of(const route *r)
{
    for (const operation *o = operations; o < operations + TD_COUNT_OF(operations); o++)
        if (strcmp(o->method, r->method) == 0 && strcmp(o->path, r->path) == 0)
            return o;
    return NULL;
}
