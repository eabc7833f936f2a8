/* Bodies of UM-Bridge and of the Open Inference Protocol, as far as their replies. The first line
 * is a digit for a route of UM-Bridge, or else `i` and any length of an inference's JSON. */
#include <string.h>

#include "core/base/heap.h"
#include "proto/models/oip.h"
#include "proto/models/umbridge.h"
#include "proto/native/definition.h"
#include "tests/fuzz/fuzz.h"

static const char two_inputs[] =
    "{\"program\": \"y = x * x * sum(u); above = x > 1\", \"outputs\": [\"y\", \"above\"], "
    "\"signature\": [{\"name\": \"u\", \"shape\": []}, "
    "{\"name\": \"x\", \"dtype\": \"float32\", \"shape\": [1, 2]}]}";
static const char one_input[] =
    "{\"program\": \"sum(x * x)\", "
    "\"signature\": [{\"name\": \"x\", \"dtype\": \"float16\", \"shape\": [\"n\", 2]}]}";

static const char *const seeds[] = {
    "0\n{\"name\": \"m\"}",
    "2\n{\"name\": [\"m\"], \"config\": {\"level\": [1, 2]}}",
    "3\n{\"name\": \"m\", \"input\": [[3], [1, NaN]]}",
    "4\n{\"name\":\"m\",\"input\":[3,[1,2]],\"outWrt\":0,\"inWrt\":1,\"sens\":[1,2]}",
    "5\n{\"name\":\"m\",\"input\":[[3],[1,2]],\"outWrt\":0,\"inWrt\":0,\"vec\":1}",
    ("6\n{\"name\":\"m\",\"input\":[[3],[1,2]],\"outWrt\":0,\"inWrt1\":0,\"inWrt2\":1,"
     "\"sens\":[1,2],\"vec\":[1,0]}"),
    ("i\n{\"id\":\"a\",\"parameters\":{\"timeout\":5},\"inputs\":[{\"name\":\"x\",\"shape\":[1,2],"
     "\"datatype\":\"UINT16\",\"data\":[[1,2]]}],\"outputs\":[{\"name\":\"grads/x\","
     "\"parameters\":{\"binary_data\":true}},{\"name\":\"out\"}]}"),
    ("i\n{\"inputs\":[{\"name\":\"x\",\"shape\":[1,2],\"datatype\":\"FP32\",\"data\":[1,2]},"
     "{\"name\":\"cotangents/out\",\"shape\":[],\"datatype\":\"FP64\",\"data\":[2]}],"
     "\"outputs\":[{\"name\":\"grads/x\"}]}"),
    ("i93\n{\"inputs\":[{\"name\":\"x\",\"shape\":[1,2],\"datatype\":\"FP32\","
     "\"parameters\":{\"binary_data_size\":8}}]}abcdefgh"),
    "i0\nabcdefgh",
};

void fuzz_sow(td_ctx *cx)
{
    (void)cx;
    fuzz_seeds(seeds, TD_COUNT_OF(seeds));
    fuzz_words("BOOL UINT8 UINT32 UINT64 INT8 INT64 FP16 BF16 BYTES binary_data_output null true "
               "classification shared_memory_region grads/* -1 9223372036854775807 -Infinity");
}

static td_program *define(td_ctx *cx, const char *text)
{
    td_definition d;
    if (!fuzz_demand(cx, td_definition_read(cx, &(td_body){text, .size = strlen(text)}, &d)))
        return NULL;
    td_program *graph = td_program_ref(d.program);
    td_definition_fini(&d);
    return graph;
}

/* NULL unless the selection has its results. */
static td_eval *run(td_ctx *cx, const td_call *call, td_selection selection)
{
    double cost;
    td_eval *eval = td_eval_new(cx, call);
    if (fuzz_allow(
            cx, eval && td_eval_plan(cx, eval) &&
                    td_selection_check(cx, selection, call->verb, td_eval_results(eval), &cost) &&
                    td_eval_run(cx, eval)))
        return eval;
    td_eval_free(eval);
    return NULL;
}

static void want_reply(td_ctx *cx, const char *json, size_t size)
{
    if (fuzz_demand(cx, !td_failed(cx)) && !memmem(json, size, "NaN", 3) &&
        !memmem(json, size, "Infinity", 8))
        fuzz_want_json(cx, json, size);
}

static void play_umbridge(td_ctx *cx, td_program *graph, td_um_call um, td_body body)
{
    td_request request = {0};
    td_buffer out = {.cx = cx};
    bool ok = fuzz_allow(cx, td_um_open(cx, &um, &body, &request) &&
                                 td_um_read(cx, &um, graph, &request));
    bool calls = um.route >= TD_UM_OUTPUT_SIZES;
    td_eval *eval = ok && calls ? run(cx, &request.call, um.selection) : NULL;
    if (eval || (ok && !calls)) {
        td_um_write(&out, &um, graph);
        want_reply(cx, out.data, out.size);
    }
    td_free(out.data);
    td_eval_free(eval);
    td_request_fini(&request);
}

static void play_inference(td_ctx *cx, td_program *graph, const char *length, td_body body)
{
    td_request request = {0};
    td_oip_call oip = {0};
    td_payload out = {.text.cx = cx};
    bool ok = fuzz_allow(cx, td_oip_read(cx, graph, length, &body, &request, &oip));
    td_eval *eval = ok ? run(cx, &request.call, oip.selection) : NULL;
    if (eval) {
        size_t json = td_oip_write(&out, &(td_oip_model){"m", "1", graph}, &oip);
        want_reply(cx, out.text.data, json ? json : out.text.size);
    }
    td_payload_fini(&out);
    td_eval_free(eval);
    td_request_fini(&request);
}

void fuzz_one(td_ctx *cx, td_body input)
{
    const char *line = fuzz_take(&input, '\n');
    bool umbridge = *line >= '0' && *line < '0' + TD_UM_ROUTE_COUNT;
    td_program *graph = define(cx, umbridge ? two_inputs : one_input);
    if (graph && umbridge)
        play_umbridge(cx, graph, (td_um_call){.route = (td_um_route)(*line - '0')}, input);
    else if (graph)
        play_inference(cx, graph, *line && line[1] ? line + 1 : NULL, input);
    td_program_unref(graph);
}
