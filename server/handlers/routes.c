/* The table of routes. */
#include "core/base/arith.h"
#include "server/handlers/handlers.h"

#define Q(id) (1U << QUERY_##id)
#define CSV                                                                                    \
    (Q(COLUMN) | Q(COLUMNS) | Q(DECIMAL) | Q(DELIMITER) | Q(HEADER) | Q(LABELS) | Q(MISSING) | \
     Q(SKIP))
#define UPLOAD (Q(FORMAT) | Q(DTYPE) | Q(SHAPE) | CSV)
#define DOWNLOAD (Q(FORMAT) | Q(ENCODING))
#define PAGE (Q(PREFIX) | Q(LIMIT) | Q(AFTER))
#define UMBRIDGE .protocol = PROTOCOL_UMBRIDGE
#define OIP .protocol = PROTOCOL_OIP

const route routes[] = {
    {"POST", "/v1/{verb}", call_verb, .parameters = DOWNLOAD, .deferrable = true},
    {"POST", "/v1/graphs/{name}/{verb}", call_verb, .parameters = DOWNLOAD, .deferrable = true},
    {"POST", "/v1/ops/{name}", call_op, .parameters = DOWNLOAD, .deferrable = true},
    {"GET", "/v1/ops", ops_list, .parameters = 0},

    {"GET", "/v1/tensors/{name}", tensor_get, .parameters = DOWNLOAD | Q(SLICE) | Q(DATA)},
    {"PUT", "/v1/tensors/{name}", tensor_put, .parameters = UPLOAD | Q(TTL), .stores = true},
    {"PATCH", "/v1/tensors/{name}", tensor_patch, .parameters = UPLOAD | Q(SLICE), .stores = true},
    {"DELETE", "/v1/tensors/{name}", tensor_delete, .stores = true},
    {"GET", "/v1/tensors", tensors_list, .parameters = PAGE | Q(FORMAT)},
    {"POST", "/v1/tensors", tensors_post, .parameters = Q(PREFIX) | Q(FORMAT) | Q(DTYPE) | Q(TTL),
     .stores = true},
    {"DELETE", "/v1/tensors", tensors_delete, .parameters = Q(PREFIX), .stores = true},

    {"GET", "/v1/graphs/{name}", graph_get, .parameters = Q(FORMAT)},
    {"PUT", "/v1/graphs/{name}", graph_put, .parameters = Q(FORMAT) | Q(OVERWRITE), .stores = true},
    {"DELETE", "/v1/graphs/{name}", graph_delete, .stores = true},
    {"GET", "/v1/graphs", graphs_list, .parameters = PAGE},

    {"GET", "/v1/jobs/{name}", job_get, .parameters = Q(WAIT), .watches = true},
    {"GET", "/v1/jobs/{name}/result", job_result, .parameters = Q(WAIT), .watches = true},
    {"DELETE", "/v1/jobs/{name}", job_delete, .watches = true},
    {"GET", "/v1/jobs", jobs_list, .watches = true},

    {"GET", "/v1/status", daemon_status, .parameters = 0},
    {"GET", "/metrics", daemon_metrics, .watches = true},
    {"GET", "/healthz", daemon_health, .open = true, .probe = true},
    {"GET", "/readyz", daemon_readiness, .open = true, .probe = true},

    {"GET", "/openapi.json", openapi_document, .open = true},
    {"GET", "/", console_file, .open = true},
    {"GET", "/console/{name}", console_file, .open = true},

    {"GET", "/Info", umbridge_info, UMBRIDGE},
    {"POST", "/ModelInfo", umbridge_model_info, UMBRIDGE},
    {"POST", "/InputSizes", umbridge_input_sizes, UMBRIDGE},
    {"POST", "/OutputSizes", umbridge_output_sizes, UMBRIDGE},
    {"POST", "/Evaluate", umbridge_evaluate, UMBRIDGE},
    {"POST", "/Gradient", umbridge_gradient, UMBRIDGE},
    {"POST", "/ApplyJacobian", umbridge_apply_jacobian, UMBRIDGE},
    {"POST", "/ApplyHessian", umbridge_apply_hessian, UMBRIDGE},

    {"POST", "/v2/models/{name}/infer", oip_infer, OIP},
    {"POST", "/v2/models/{name}/versions/{version}/infer", oip_infer, OIP},
    {"GET", "/v2/models/{name}", oip_model, OIP},
    {"GET", "/v2/models/{name}/versions/{version}", oip_model, OIP},
    {"GET", "/v2/models/{name}/ready", oip_model_ready, OIP},
    {"GET", "/v2/models/{name}/versions/{version}/ready", oip_model_ready, OIP},
    {"GET", "/v2", oip_server, OIP},
    {"GET", "/v2/", oip_server, OIP},
    {"GET", "/v2/health/live", oip_live, OIP, .open = true, .probe = true},
    {"GET", "/v2/health/ready", oip_ready, OIP, .open = true, .probe = true},
};
const size_t route_count = TD_COUNT_OF(routes);
