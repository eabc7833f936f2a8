/* The binary formats against bytes written from their specifications, and the choice of a format.
 */
#include <stdio.h>

#include "tests/unit/proto/wire.h"

static char file[1024];

static td_body join(td_body first, size_t length_bytes, const char *header, td_body data)
{
    size_t length = strlen(header);
    char *end = mempcpy(mempcpy(file, first.data, first.size), &length, length_bytes);
    end = mempcpy(mempcpy(end, header, length), data.data, data.size);
    return (td_body){file, (size_t)(end - file), NULL, 0};
}

static td_body npy(const char *descr, const char *fortran, const char *shape, td_body data)
{
    char header[200];
    snprintf(header, sizeof header, "{'descr': %s, 'fortran_order': %s, 'shape': %s, }\n", descr,
             fortran, shape);
    return join(BYTES("\x93NUMPY\1\0"), 2, header, data);
}

static td_body safetensors(const char *header, td_body data)
{
    return join(BYTES(""), 8, header, data);
}

static void assert_npy(td_ctx *cx, td_body body, const char *json)
{
    assert_tensor(cx, read_one(cx, &td_format_npy, body, NO_HINT), json);
}

static void refuse(td_ctx *cx, const td_format *format, td_body body, td_code code,
                   const char *words)
{
    assert_null(read_one(cx, format, body, NO_HINT));
    assert_error(cx, code, words);
}

static void npy_is_read_in_every_layout(void **state)
{
    td_ctx *cx = *state;
    assert_npy(cx, npy("'<f4'", "False", "()", BYTES("\0\0\xc0\x3f")),
               "{\"dtype\":\"float32\",\"shape\":[],\"data\":1.5}");
    assert_npy(cx, npy("'>i2'", "True", "(2, 3)", BYTES("\0\1\0\4\0\2\0\5\0\3\1\0")),
               "{\"dtype\":\"int16\",\"shape\":[2,3],\"data\":[[1,2,3],[4,5,256]]}");
    assert_npy(cx, npy("'>u2'", "False", "(1L,)", BYTES("\xff\xfe")),
               "{\"dtype\":\"int32\",\"shape\":[1],\"data\":[65534]}");
    assert_npy(cx, npy("'<u4'", "False", "(1,)", BYTES("\xff\xff\xff\xff")),
               "{\"dtype\":\"int64\",\"shape\":[1],\"data\":[4294967295]}");
    assert_npy(cx, npy("'<f8'", "True", "(0, 5)", BYTES("")),
               "{\"dtype\":\"float64\",\"shape\":[0,5],\"data\":[]}");
    assert_npy(cx,
               join(BYTES("\x93NUMPY\3\0"), 4,
                    "{\"shape\":(1,),\"fortran_order\":False,\"descr\":\"|u1\"}", BYTES("\x80")),
               "{\"dtype\":\"uint8\",\"shape\":[1],\"data\":[128]}");
    td_tensor *bools =
        read_one(cx, &td_format_npy, npy("'|b1'", "False", "(3,)", BYTES("\0\7\1")), NO_HINT);
    assert_memory_equal(bools->data, "\0\1\1", 3);
    td_tensor_unref(bools);
}

static void bad_npy_is_refused(void **state)
{
    td_ctx *cx = *state;
    const td_format *f = &td_format_npy;
    refuse(cx, f, npy("'|O'", "False", "(1,)", BYTES("\x80\4")), TD_BAD_FILE, "pickle");
    refuse(cx, f, npy("'<c8'", "False", "()", BYTES("12345678")), TD_BAD_FILE, "<c8");
    refuse(cx, f, npy("[('a', '<f4')]", "False", "()", BYTES("1234")), TD_BAD_FILE, "structured");
    refuse(cx, f, npy("'<f4'", "False", "(99999999999,)", BYTES("1234")), TD_BAD_FILE, "cut off");
    refuse(cx, f, npy("'<f4'", "False", "(-1,)", BYTES("1234")), TD_BAD_FILE, "header");
    refuse(cx, f, npy("'<u8'", "False", "(1,)", BYTES("\0\0\0\0\0\0\0\x80")), TD_BAD_TENSOR,
           "[0] is 9223372036854775808");
    refuse(cx, f, BYTES("\x93NUMPY\4\0\0\0\0\0"), TD_BAD_FILE, "version 4");
}

static void npy_is_written_as_numpy_does(void **state)
{
    td_ctx *cx = *state;
    td_tensor *tensor = td_tensor_new(cx, TD_INT16, &(td_shape){1, {2}}, (int16_t[]){1, -2});
    char header[128];
    snprintf(header, sizeof header, "%-117s\n",
             "{'descr': '<i2', 'fortran_order': False, 'shape': (2,), }");
    td_body want = join(BYTES("\x93NUMPY\1\0"), 2, header, BYTES("\1\0\xfe\xff"));
    td_body got = write_one(cx, &td_format_npy, tensor, false);
    assert_int_equal(got.size, want.size);
    assert_memory_equal(got.data, want.data, want.size);
    free((void *)got.data);
    tensor->dtype = TD_BFLOAT16;
    free((void *)write_one(cx, &td_format_npy, tensor, false).data);
    assert_error(cx, TD_NOT_ACCEPTABLE, "bfloat16");
    td_tensor_unref(tensor);
}

static td_body two_tensors(void)
{
    return safetensors("{\"b\":{\"dtype\":\"BF16\",\"shape\":[1],\"data_offsets\":[2,4]},\"__"
                       "metadata__\":{\"format\":\"pt\",\"request\":\"{\\\"wrt\\\":1}\"},\"a\":{"
                       "\"dtype\":\"U16\",\"shape\":[],\"data_offsets\":[0,2]}} ",
                       BYTES("\xff\xff\xc0\x3f"));
}

static void safetensors_is_read(void **state)
{
    td_ctx *cx = *state;
    td_bundle bundle = {0};
    td_body body = two_tensors();
    assert_true(td_format_read(cx, &td_format_safetensors, &body, TD_SEVERAL, &NO_HINT, &bundle));
    assert_int_equal(bundle.entries.count, 2);
    assert_string_equal(bundle.request, "{\"wrt\":1}");
    assert_string_equal(bundle.entries.items[0].name, "a");
    assert_tensor(cx, td_tensor_ref(bundle.entries.items[0].tensor),
                  "{\"dtype\":\"int32\",\"shape\":[],\"data\":65535}");
    assert_tensor(cx, td_tensor_ref(bundle.entries.items[1].tensor),
                  "{\"dtype\":\"bfloat16\",\"shape\":[1],\"data\":[1.5]}");
    td_bundle_fini(&bundle);
}

static void bad_safetensors_is_refused(void **state)
{
    const char *cases[][2] = {
        {"{\"a\":{\"dtype\":\"U8\",\"shape\":[2],\"data_offsets\":[0,2]},\"b\":{\"dtype\":\"U8\","
         "\"shape\":[2],\"data_offsets\":[0,2]}}",
         "starts at offset 0"},
        {"{\"a\":{\"dtype\":\"U8\",\"shape\":[1],\"data_offsets\":[0,1]}}", "describes 1 bytes"},
        {"{\"a\":{\"dtype\":\"I16\",\"shape\":[2],\"data_offsets\":[0,2]}}", "needs 4 bytes"},
        {"{\"a\":{\"dtype\":\"F8_E4M3\",\"shape\":[2],\"data_offsets\":[0,2]}}", "F8_E4M3"},
        {"{\"a\":{\"dtype\":\"U8\",\"shape\":[2]}}", "data_offsets"},
        {"{\"a\":1,\"a\":1}", "duplicate"},
    };
    for (size_t i = 0; i < TD_COUNT_OF(cases); i++)
        refuse(*state, &td_format_safetensors, safetensors(cases[i][0], BYTES("xy")), TD_BAD_FILE,
               cases[i][1]);
    refuse(*state, &td_format_safetensors, two_tensors(), TD_BAD_FILE, "holds 2 tensors");
}

static void safetensors_is_written_aligned(void **state)
{
    td_ctx *cx = *state;
    td_named items[] = {{"a", td_tensor_new(cx, TD_BOOL, &(td_shape){0}, "\1")},
                        {"b", td_tensor_new(cx, TD_FLOAT32, &(td_shape){1, {1}}, &(float){1.5F})}};
    td_payload out = {.text.cx = cx};
    td_format_safetensors.write(&out, &(td_contents){TD_SEVERAL, {items, 2}, "{}", false});
    td_body got = flatten(&out);
    td_body want = safetensors(
        "{\"__metadata__\":{\"reply\":\"{}\"},\"b\":{\"dtype\":\"F32\",\"shape\":[1],\"data_"
        "offsets\":[0,4]},\"a\":{\"dtype\":\"BOOL\",\"shape\":[],\"data_offsets\":[4,5]}}       ",
        BYTES("\0\0\xc0\x3f\1"));
    assert_int_equal(got.size, want.size);
    assert_int_equal(got.size % 8, 5);
    assert_memory_equal(got.data, want.data, want.size);
    free((void *)got.data);
    td_tensor_unref(items[0].tensor);
    td_tensor_unref(items[1].tensor);
}

static void raw_takes_its_type_from_the_query(void **state)
{
    td_ctx *cx = *state;
    td_hint hint;
    assert_true(td_hint_parse(cx, "int16", "2, 1", &hint));
    assert_tensor(cx, read_one(cx, &td_format_raw, BYTES("\1\0\0\1"), hint),
                  "{\"dtype\":\"int16\",\"shape\":[2,1],\"data\":[[1],[256]]}");
    assert_null(read_one(cx, &td_format_raw, BYTES("\1\0"), hint));
    assert_error(cx, TD_BAD_TENSOR, "needs 4 bytes");
    assert_null(read_one(cx, &td_format_json, TEXT("[1,2]"), hint));
    assert_error(cx, TD_BAD_TENSOR, "the query's is [2,1]");
    refuse(cx, &td_format_raw, BYTES("\1"), TD_BAD_REQUEST, "dtype=");
    assert_false(td_hint_parse(cx, NULL, "2x3", &hint));
    assert_error(cx, TD_BAD_REQUEST, "shape=2,3");
}

static void conversion_refuses_what_it_would_lose(void **state)
{
    td_ctx *cx = *state;
    const struct {
        const char *json;
        td_dtype dtype;
        const char *words;
    } cases[] = {
        {"{\"dtype\":\"int32\",\"data\":[[1],[300]]}", TD_UINT8, "[1][0] is 300"},
        {"{\"dtype\":\"int8\",\"data\":[-1]}", TD_UINT8, "[0] is -1"},
        {"{\"dtype\":\"float32\",\"data\":[1,1.5]}", TD_INT32, "[1] is 1.5"},
        {"{\"dtype\":\"float32\",\"data\":[NaN]}", TD_INT32, "NaN"},
        {"{\"dtype\":\"float64\",\"data\":[9223372036854775808]}", TD_INT64, "int64 cannot"},
        {"{\"dtype\":\"float64\",\"data\":[Inf,1e60]}", TD_FLOAT32, "[1] is 1e+60"},
        {"{\"dtype\":\"int32\",\"data\":70000}", TD_FLOAT16, "70000"},
        {"{\"dtype\":\"uint8\",\"data\":[1,2]}", TD_BOOL, "[1] is 2"},
    };
    for (size_t i = 0; i < TD_COUNT_OF(cases); i++) {
        assert_null(read_one(cx, &td_format_json, TEXT(cases[i].json), AS(cases[i].dtype)));
        assert_error(cx, TD_BAD_TENSOR, cases[i].words);
    }
    assert_tensor(cx,
                  read_one(cx, &td_format_json, TEXT("{\"dtype\":\"float64\",\"data\":[0.1,NaN]}"),
                           AS(TD_FLOAT16)),
                  "{\"dtype\":\"float16\",\"shape\":[2],\"data\":[0.1,\"NaN\"]}");
}

static td_tensor *random_tensor(td_ctx *cx, uint64_t *seed, td_dtype dtype, const td_shape *shape)
{
    td_tensor *tensor = td_tensor_new(cx, dtype, shape, NULL);
    size_t size = td_dtype_size(dtype);
    for (size_t at = 0; at < tensor->bytes; at += size) {
        uint64_t bits = random_bits(seed) & (dtype == TD_BOOL ? 1 : UINT64_MAX);
        double value = td_load_real(dtype, &bits);
        memcpy((char *)tensor->data + at, value == value ? &bits : &(uint64_t){0}, size);
    }
    return tensor;
}

static void assert_round_trip(td_ctx *cx, const td_format *format, td_tensor *tensor, bool base64)
{
    td_body body = write_one(cx, format, tensor, base64);
    td_hint type = {true, true, tensor->dtype, .shape = tensor->shape};
    td_tensor *back = read_one(cx, format, body, format == &td_format_raw ? type : NO_HINT);
    assert_ok(cx);
    assert_true(back->dtype == tensor->dtype && td_shape_equal(&back->shape, &tensor->shape));
    assert_true(memcmp(back->data, tensor->data, tensor->bytes) == 0);
    td_tensor_unref(back);
    free((void *)body.data);
}

static bool can_hold(const td_format *format, const td_tensor *tensor)
{
    if (format == &td_format_csv)
        return false; /* it keeps no rank, and has tests of its own */
    return tensor->dtype != TD_BFLOAT16 || (format != &td_format_npy && format != &td_format_npz);
}

static void every_format_round_trips(void **state)
{
    const td_shape shapes[] = {{0},
                               {1, {1}},
                               {3, {2, 0, 3}},
                               {3, {3, 1, 5}},
                               {1, {100003}},
                               {3, {7, 4099, 1}},
                               {16, {1, 2, 1, 1, 1, 1, 3, 1, 1, 1, 1, 1, 1, 1, 2, 1}}};
    uint64_t seed = 3;
    for (td_dtype dtype = 0; dtype < TD_DTYPE_COUNT; dtype++) {
        for (size_t s = 0; s < TD_COUNT_OF(shapes); s++) {
            td_tensor *tensor = random_tensor(*state, &seed, dtype, &shapes[s]);
            for (size_t f = 0; td_format_at(f); f++)
                if (can_hold(td_format_at(f), tensor))
                    assert_round_trip(*state, td_format_at(f), tensor, false);
            assert_round_trip(*state, &td_format_json, tensor, true);
            td_tensor_unref(tensor);
        }
    }
}

static void large_tensors_are_not_copied(void **state)
{
    td_ctx *cx = *state;
    char *block = td_alloc_zeroed(cx, 1, 1 << 20);
    td_body body = {block, 1 << 20, block, 0};
    td_bundle bundle = {0};
    assert_true(td_format_read(cx, &td_format_raw, &body, TD_ONE, &AS(TD_FLOAT32), &bundle));
    assert_null(body.block);
    td_payload out = {.text.cx = cx};
    td_format_npy.write(
        &out, &(td_contents){.tensors = {&(td_named){"x", bundle.entries.items[0].tensor}, 1}});
    td_bundle_fini(&bundle);
    assert_ptr_equal(td_payload_segment(&out, 1).data, block);
    td_payload_fini(&out);
}

static void a_body_is_known_by_name_then_bytes_then_type(void **state)
{
    td_ctx *cx = *state;
    const char *binary = "application/octet-stream";
    td_body text = TEXT("[1,2,3,4{"), array = BYTES("\x93NUMPY"), several = two_tensors();
    assert_ptr_equal(td_format_of_body(cx, NULL, NULL, &text, false), &td_format_json);
    assert_ptr_equal(td_format_of_body(cx, NULL, "Application/JSON ; charset=utf-8", &text, false),
                     &td_format_json);
    assert_ptr_equal(td_format_of_body(cx, NULL, "application/merge-patch+json", &text, false),
                     &td_format_json);
    assert_ptr_equal(td_format_of_body(cx, NULL, "image/png", &several, false),
                     &td_format_safetensors);
    assert_ptr_equal(td_format_of_body(cx, NULL, binary, &array, false), &td_format_npy);
    assert_ptr_equal(td_format_of_body(cx, NULL, binary, &array, true), &td_format_raw);
    assert_ptr_equal(td_format_of_body(cx, "raw", NULL, &array, false), &td_format_raw);
    assert_null(td_format_of_body(cx, NULL, "image/png", &text, false));
    assert_error(cx, TD_UNSUPPORTED_MEDIA_TYPE, "application/x-npy");
    assert_null(td_format_of_body(cx, "safetensor", NULL, &text, false));
    assert_error(cx, TD_BAD_REQUEST, "mean \"safetensors\"");
}

static void accept_is_weighed(void **state)
{
    td_ctx *cx = *state;
    const char *cases[][2] = {
        {"", "json"},
        {"text/html, *; q=.2, */*; q=.2", "json"},
        {"*/*, Application/X-NPY", "npy"},
        {"application/json;q=0.45, application/octet-stream; q=0.5", "raw"},
        {"application/*, application/json;q=0", "npy"},
        {"application/json;q=0.9,application/x-npy;q=1.0", "npy"},
    };
    for (size_t i = 0; i < TD_COUNT_OF(cases); i++)
        assert_string_equal(td_format_of_reply(cx, NULL, cases[i][0], TD_ONE)->name, cases[i][1]);
    assert_null(td_format_of_reply(cx, NULL, "text/html", TD_ONE));
    assert_error(cx, TD_NOT_ACCEPTABLE, "application/json");
    assert_null(td_format_of_reply(cx, "npy", NULL, TD_SEVERAL));
    assert_error(cx, TD_NOT_ACCEPTABLE, "safetensors");
}

/* Reads a file as float32, and writes what it read in every format. */
static void pass_through(td_ctx *cx, td_body body)
{
    const td_format *format = body.data[0] == '\x93' ? &td_format_npy : &td_format_safetensors;
    td_bundle bundle = {0};
    if (td_format_read(cx, format, &body, format->several ? TD_SEVERAL : TD_ONE, &AS(TD_FLOAT32),
                       &bundle))
        for (size_t f = 0; td_format_at(f) && bundle.entries.count; f++)
            free(
                (void *)write_one(cx, td_format_at(f), bundle.entries.items[0].tensor, false).data);
    td_bundle_fini(&bundle);
}

static void damage_is_survived(void **state)
{
    torment(*state, pass_through, npy("'>u2'", "True", "(2, 2)", BYTES("\0\1\0\2\0\3\0\4")));
    torment(*state, pass_through, two_tensors());
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CONTEXT_TEST(npy_is_read_in_every_layout),
        CONTEXT_TEST(bad_npy_is_refused),
        CONTEXT_TEST(npy_is_written_as_numpy_does),
        CONTEXT_TEST(safetensors_is_read),
        CONTEXT_TEST(bad_safetensors_is_refused),
        CONTEXT_TEST(safetensors_is_written_aligned),
        CONTEXT_TEST(raw_takes_its_type_from_the_query),
        CONTEXT_TEST(conversion_refuses_what_it_would_lose),
        CONTEXT_TEST(every_format_round_trips),
        CONTEXT_TEST(large_tensors_are_not_copied),
        CONTEXT_TEST(a_body_is_known_by_name_then_bytes_then_type),
        CONTEXT_TEST(accept_is_weighed),
        CONTEXT_TEST(damage_is_survived),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
