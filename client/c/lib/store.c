/* Stored tensors and graphs. */
#include <stdlib.h>
#include <string.h>

#include "client/c/lib/client.h"
#include "core/tensor/dtype.h"
#include "core/tensor/shape.h"
#include "proto/format/safetensors.h"

#define TENSOR "/v1/tensors/{}"
#define GRAPH "/v1/graphs/{}"

static bool discard(tdc_reply *reply)
{
    bool came = reply;
    tdc_reply_free(reply);
    return came;
}

static bool upload(tdc_client *client, const char *method, const char *name, const char *slice,
                   td_tensor *tensor)
{
    if (!tensor) /* which keeps the reason, if tdc_tensor_new has just failed */
        return td_fail(&client->cx, TD_BAD_REQUEST, "the tensor is NULL");
    tdc_begin(client);
    td_payload payload = {.text.cx = &client->cx};
    td_safetensors_write(&payload, (td_tensors){&(td_named){"data", tensor}, 1}, (td_name_pair){0});
    tdc_request request = {method, TENSOR, name, .query = TDC_PAIRS({"slice", slice}),
                           .headers = TDC_PAIRS({"Content-Type", TDC_SAFETENSORS})};
    bool done = discard(tdc_perform(client, &(tdc_exchange){&request, .payload = &payload}));
    td_payload_fini(&payload);
    return done;
}

bool tdc_put(tdc_client *client, const char *name, td_tensor *tensor)
{
    return upload(client, "PUT", name, NULL, tensor);
}

bool tdc_patch(tdc_client *client, const char *name, const char *slice, td_tensor *part)
{
    return upload(client, "PATCH", name, slice, part);
}

td_tensor *tdc_get(tdc_client *client, const char *name, const char *slice)
{
    tdc_request request = {"GET", TENSOR, name,
                           .query = TDC_PAIRS({"format", "safetensors"}, {"slice", slice})};
    tdc_reply *reply = tdc_reply_decode(client, tdc_send(client, &request));
    td_tensor *tensor =
        reply && reply->tensors.count == 1 ? td_tensor_ref(reply->tensors.items[0].tensor) : NULL;
    if (!tensor)
        tdc_refuse_reply(client);
    tdc_reply_free(reply);
    return tensor;
}

static bool read_description(tdc_client *client, json_t *root, tdc_description *out)
{
    const char *dtype;
    json_t *dims;
    json_int_t version;
    if (json_unpack(root, "{s:s, s:o, s:I}", "dtype", &dtype, "shape", &dims, "version",
                    &version) ||
        json_array_size(dims) > TD_MAX_RANK)
        return tdc_refuse_reply(client);
    *out =
        (tdc_description){.shape.rank = (int)json_array_size(dims), .version = (uint64_t)version};
    for (int axis = 0; axis < out->shape.rank; axis++)
        out->shape.dims[axis] = json_integer_value(json_array_get(dims, (size_t)axis));
    return td_dtype_parse(&client->cx, TD_UNSUPPORTED, dtype, &out->dtype) &&
           td_shape_check(&client->cx, TD_UNSUPPORTED, &out->shape);
}

bool tdc_describe(tdc_client *client, const char *name, const char *slice, tdc_description *out)
{
    tdc_request request = {"GET", TENSOR, name,
                           .query = TDC_PAIRS({"data", "false"}, {"slice", slice})};
    json_t *root = tdc_reply_parse(client, tdc_send(client, &request));
    bool described = root && read_description(client, root, out);
    json_decref(root);
    return described;
}

bool tdc_delete(tdc_client *client, const char *name)
{
    return discard(tdc_send(client, &(tdc_request){"DELETE", TENSOR, .name = name}));
}

bool tdc_put_graph(tdc_client *client, const char *name, const char *definition)
{
    tdc_request request = {"PUT", GRAPH, name, .body = definition, .size = strlen(definition)};
    return discard(tdc_send(client, &request));
}

bool tdc_delete_graph(tdc_client *client, const char *name)
{
    return discard(tdc_send(client, &(tdc_request){"DELETE", GRAPH, .name = name}));
}

/* False on failure, and once the visitor has had enough. */
static bool visit_page(tdc_client *client, json_t *entries, tdc_visit *visit, void *arg)
{
    bool wanted = json_is_array(entries) || tdc_refuse_reply(client);
    for (size_t i = 0; wanted && i < json_array_size(entries); i++) {
        json_t *entry = json_array_get(entries, i);
        const char *name = json_string_value(json_object_get(entry, "name"));
        if (!name)
            return tdc_refuse_reply(client);
        char *json = json_dumps(entry, JSON_COMPACT);
        if (!json)
            return td_fail(&client->cx, TD_OUT_OF_MEMORY, "there is no memory for a listing");
        wanted = visit(arg, name, json);
        free(json);
        tdc_begin(client); /* what failed in the visitor is its own affair */
    }
    return wanted;
}

static bool list(tdc_client *client, const char *path, const char *prefix, tdc_visit *visit,
                 void *arg)
{
    json_t *page = NULL;
    const char *after = NULL;
    do {
        tdc_request request = {.path = path,
                               .query = TDC_PAIRS({"prefix", prefix}, {"after", after})};
        json_t *next = tdc_reply_parse(client, tdc_send(client, &request));
        json_decref(page);
        page = next;
        after = json_string_value(json_object_get(page, "next"));
    } while (visit_page(client, json_object_get(page, strrchr(path, '/') + 1), visit, arg) &&
             after);
    json_decref(page);
    return !td_failed(&client->cx);
}

bool tdc_list(tdc_client *client, const char *prefix, tdc_visit *visit, void *arg)
{
    return list(client, "/v1/tensors", prefix, visit, arg);
}

bool tdc_list_graphs(tdc_client *client, const char *prefix, tdc_visit *visit, void *arg)
{
    return list(client, "/v1/graphs", prefix, visit, arg);
}
