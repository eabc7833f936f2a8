/* Tensors in JSON, and JSON's own errors and strings. */
#include <stdio.h>

#include "proto/json/data.h"
#include "proto/json/write.h"
#include "tests/unit/proto/wire.h"

static td_tensor *read_json(td_ctx *cx, const char *text)
{
    return read_one(cx, &td_format_json, TEXT(text), NO_HINT);
}

static void every_form_is_read(void **state)
{
    const char *cases[][2] = {
        {"3.5", "{\"dtype\":\"float64\",\"shape\":[],\"data\":3.5}"},
        {" [ [1, 2.0] ,\n[3e0,4] ]\n",
         "{\"dtype\":\"float64\",\"shape\":[2,2],\"data\":[[1.0,2.0],[3.0,4.0]]}"},
        {"[true,false]", "{\"dtype\":\"bool\",\"shape\":[2],\"data\":[true,false]}"},
        {"[[],[]]", "{\"dtype\":\"float64\",\"shape\":[2,0],\"data\":[[],[]]}"},
        {"\"NaN\"", "{\"dtype\":\"float64\",\"shape\":[],\"data\":\"NaN\"}"},
        {"[\"5\"]", "{\"dtype\":\"float64\",\"shape\":[1],\"data\":[5.0]}"},
        {"[NaN,-Infinity,\"Inf\"]",
         "{\"dtype\":\"float64\",\"shape\":[3],\"data\":[\"NaN\",\"-Infinity\",\"Infinity\"]}"},
        {"{\"data\":[1,3,5,2,4,6],\"order\":\"F\",\"shape\":[3,2],\"dtype\":\"int8\"}",
         "{\"dtype\":\"int8\",\"shape\":[3,2],\"data\":[[1,2],[3,4],[5,6]]}"},
        {"{\"dtype\":[\"int16\"],\"shape\":1,\"data\":7}",
         "{\"dtype\":\"int16\",\"shape\":[1],\"data\":[7]}"},
        {"{\"dtype\":\"uint8\",\"data\":[true,2],\"shape\":null}",
         "{\"dtype\":\"uint8\",\"shape\":[2],\"data\":[1,2]}"},
        {"{\"shape\":[2,0,3],\"data\":[[],[]]}",
         "{\"dtype\":\"float64\",\"shape\":[2,0,3],\"data\":[[],[]]}"},
        {"{\"name\":\"é\",\"version\":9,\"bytes\":8,\"d\\u0061ta\":1}",
         "{\"dtype\":\"float64\",\"shape\":[],\"data\":1.0}"},
        {"{\"dtype\":\"float32\",\"shape\":[2],\"base64\":\"AACAPwAAAMA=\"}",
         "{\"dtype\":\"float32\",\"shape\":[2],\"data\":[1.0,-2.0]}"},
        {"{\"dtype\":\"uint8\",\"base64\":\"\\/\\/\\n4\"}",
         "{\"dtype\":\"uint8\",\"shape\":[2],\"data\":[255,254]}"},
        {"{\"dtype\":\"bool\",\"base64\":\"AAcB\"}",
         "{\"dtype\":\"bool\",\"shape\":[3],\"data\":[false,true,true]}"},
        {"\xef\xbb\xbf[1]", "{\"dtype\":\"float64\",\"shape\":[1],\"data\":[1.0]}"},
    };
    for (size_t i = 0; i < TD_COUNT_OF(cases); i++)
        assert_tensor(*state, read_json(*state, cases[i][0]), cases[i][1]);
    assert_tensor(*state,
                  read_one(*state, &td_format_json, BYTES("\xff\xfe[\0002\0]\0"), AS(TD_INT8)),
                  "{\"dtype\":\"int8\",\"shape\":[1],\"data\":[2]}");
    assert_tensor(*state, read_one(*state, &td_format_json, TEXT("9007199254740993"), AS(TD_INT64)),
                  "{\"dtype\":\"int64\",\"shape\":[],\"data\":9007199254740993}");
}

static void errors_name_the_cause_and_the_place(void **state)
{
    td_ctx *cx = *state;
    const struct {
        const char *text;
        td_code code;
        const char *words, *at;
    } cases[] = {
        {"[[1,2],[3],[4,5,6]]", TD_BAD_TENSOR, "[1] has length 1, but [0] has length 2", ""},
        {"[[1],2]", TD_BAD_TENSOR, "[1] is not a list, but [0] is", ""},
        {"[1,[2]]", TD_BAD_TENSOR, "[1] is a list, but [0] is not", ""},
        {"[[],[1]]", TD_BAD_TENSOR, "[1] has length 1, but [0] has length 0", ""},
        {"[[1,null]]", TD_BAD_TENSOR, "[0][1] is null", ""},
        {"[1,\"1,5\"]", TD_BAD_TENSOR, "[1] is \"1,5\", not a number", ""},
        {"[[1],[{}]]", TD_BAD_TENSOR, "[1][0] is an object", ""},
        {"[true,1]", TD_BAD_TENSOR, "give a dtype", ""},
        {"[[[[[[[[[[[[[[[[[1]]]]]]]]]]]]]]]]]", TD_BAD_TENSOR, "highest rank", ""},
        {"{\"dtype\":\"uint8\",\"data\":[0,300]}", TD_BAD_TENSOR, "[1] is 300, which uint8 cannot",
         "data"},
        {"{\"shape\":[2,2],\"data\":[1,2,3]}", TD_BAD_TENSOR, "length 3, but shape [2,2] needs 4",
         "data"},
        {"{\"shape\":[4],\"data\":[[1,2],[3,4]]}", TD_BAD_TENSOR, "nests as [2,2]", "data"},
        {"{\"order\":\"F\",\"data\":[[1]]}", TD_BAD_TENSOR, "flat", "data"},
        {"{\"shape\":[2,1.5],\"data\":[]}", TD_BAD_TENSOR, "not 1.5", "shape/1"},
        {"{\"dtype\":\"flaot32\",\"data\":1}", TD_BAD_TENSOR, "mean \"float32\"", "dtype"},
        {"{\"dat\":1}", TD_BAD_TENSOR, "mean \"data\"", "dat"},
        {"{\"shape\":[1]}", TD_BAD_TENSOR, "needs \"data\"", ""},
        {"{\"dtype\":\"int16\",\"shape\":[2],\"base64\":\"AAA=\"}", TD_BAD_TENSOR, "needs 4 bytes",
         "base64"},
        {"{\"dtype\":\"int8\",\"base64\":\"AA!A\"}", TD_BAD_TENSOR, "offset 2", "base64"},
        {"", TD_BAD_JSON, "empty", "body:1:1"},
        {"[1,\n 2,]", TD_BAD_JSON, "comma", "body:2:4"},
        {"[1 2]", TD_BAD_JSON, "expected", "body:1:4"},
        {"[1][2]", TD_BAD_JSON, "end of file expected", "body:1:4"},
        {"{\"data\":[1,2,3,4]\n \"shape\":4}", TD_BAD_JSON, "expected", "body:2:2"},
        {"{\"data\":[100,200],\"data\":2}", TD_BAD_JSON, "duplicate object key, at `\"data\"",
         "body:1:19"},
        {"{\"data\":[1,2", TD_BAD_JSON, "ends too soon", "body:1:13"},
        {"{'data':1}", TD_BAD_JSON, "double quotes", "body:1:2"},
        {"{\"data\":1,\"name\":[,]}", TD_BAD_JSON, "not a JSON value", "body:1:19"},
        {"{\"name\":\"\xe9\"}", TD_BAD_JSON, "not UTF-8", "body:1:10"},
    };
    for (size_t i = 0; i < TD_COUNT_OF(cases); i++) {
        assert_null(read_json(cx, cases[i].text));
        assert_string_equal(cx->error.at, cases[i].at);
        assert_error(cx, cases[i].code, cases[i].words);
    }
}

static void nesting_is_limited(void **state)
{
    char text[2 * (TD_MAX_NESTING + 1) + 1] = "";
    memset(text, '[', TD_MAX_NESTING + 1);
    memset(text + TD_MAX_NESTING + 1, ']', TD_MAX_NESTING + 1);
    assert_null(read_json(*state, text));
    assert_error(*state, TD_TOO_LARGE, "128");
    assert_null(
        read_one(*state, &td_format_json, (td_body){text + 1, sizeof text - 3, NULL, 0}, NO_HINT));
    assert_error(*state, TD_BAD_TENSOR, "rank");
}

static void a_fault_is_found_in_any_piece(void **state)
{
    td_ctx *cx = *state;
    enum {
        ROWS = 20000
    };
    static char text[ROWS * 11 + 2] = "[";
    for (int row = 0; row < ROWS; row++)
        memcpy(text + 1 + row * 11, row + 1 < ROWS ? "[1,22,333]," : "[1,22,333]]", 11);
    for (int row = 5955; row < 5961; row++) { /* around the first cut */
        char words[64];
        memcpy(text + 1 + row * 11, "[1,22],[3]", 10);
        memcpy(text + 1 + (row + 1) * 11, "[1,2,3   ]", 10);
        snprintf(words, sizeof words, "[%d] has length 2", row);
        assert_null(read_json(cx, text));
        assert_error(cx, TD_BAD_TENSOR, words);
        memcpy(text + 1 + row * 11, "[1,22,333]", 10);
    }
    td_tensor *tensor = read_json(cx, text);
    assert_ok(cx);
    assert_true(((double *)tensor->data)[3 * ROWS - 1] == 333);
    td_tensor_unref(tensor);
}

static void any_bytes_are_written_as_strict_text(void **state)
{
    td_payload out = {.text.cx = *state};
    td_put_open(&out.text, '{');
    td_put_key(&out.text, "a\"\\\n\1");
    td_put_names(&out.text,
                 (td_names){(const char *[]){"é😀", "\xc3", "\xed\xa0\x80", "\xc0\xaf", NULL}, 5});
    td_put_key(&out.text, "");
    td_put_real(&out.text, -0.5);
    td_put_close(&out.text, '}');
    assert_payload(&out, "{\"a\\\"\\\\\\n\\u0001\":[\"é😀\",\"�\",\"���\",\"��\",null],\"\":-0.5}");
}

static void base64_is_written_as_in_its_rfc(void **state)
{
    const char *vectors[] = {"\"\"",         "\"Zg==\"",     "\"Zm8=\"",    "\"Zm9v\"",
                             "\"Zm9vYg==\"", "\"Zm9vYmE=\"", "\"Zm9vYmFy\""};
    for (int64_t size = 0; size <= 6; size++) {
        td_tensor *tensor = td_tensor_new(*state, TD_UINT8, &(td_shape){1, {size}}, "foobar");
        td_body body = write_one(*state, &td_format_json, tensor, true);
        assert_non_null(strstr(body.data, vectors[size]));
        free((void *)body.data);
        td_tensor_unref(tensor);
    }
}

static void empty_lists_count_toward_a_reply(void **state)
{
    td_ctx *cx = *state;
    td_shape shape = {2, {1000000000, 0}};
    assert_true(td_data_size(TD_FLOAT32, &shape) >= 3000000001);
    td_tensor *tensor = td_tensor_new(cx, TD_FLOAT32, &shape, NULL);
    free((void *)write_one(cx, &td_format_json, tensor, false).data);
    assert_error(cx, TD_TOO_LARGE, "binary format");
    td_tensor_unref(tensor);
}

static void names_follow_the_rule(void **state)
{
    char longest[TD_MAX_NAME_BYTES + 1];
    memset(longest, 'a', sizeof longest);
    assert_true(td_name_check(*state, longest, TD_MAX_NAME_BYTES));
    assert_true(td_name_check(*state, "enc/café.0", strlen("enc/café.0")));
    const td_body bad[] = {BYTES(""),         {longest, sizeof longest, NULL, 0},
                           BYTES("a\0b"),     BYTES("\x7f"),
                           BYTES("\xc2\x85"), BYTES("caf\xe9")};
    for (size_t i = 0; i < TD_COUNT_OF(bad); i++) {
        assert_false(td_name_check(*state, bad[i].data, bad[i].size));
        assert_error(*state, TD_BAD_REQUEST, "name");
    }
}

static void read_several(td_ctx *cx, td_body body)
{
    td_bundle bundle = {0};
    td_format_read(cx, &td_format_json, &body, TD_SEVERAL, &NO_HINT, &bundle);
    td_bundle_fini(&bundle);
}

static void damage_is_survived(void **state)
{
    torment(*state, read_several,
            TEXT("{\"a\":[[1.5e3,-2],[\"NaN\",0.123456789012]],\"é\\n\":\"W\\u00e9, a name that is "
                 "longer than the buffer of the "
                 "lexer\",\"b\":{\"dtype\":\"int8\",\"shape\":[2,2],\"order\":\"F\",\"data\":[1,2,"
                 "true,4],\"name\":[{\"x\":[null]}]},\"c\":{\"dtype\":\"int16\",\"base64\":"
                 "\"AA\\nA=\"},\"d\":[[],[]]}"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CONTEXT_TEST(every_form_is_read),
        CONTEXT_TEST(errors_name_the_cause_and_the_place),
        CONTEXT_TEST(nesting_is_limited),
        CONTEXT_TEST(a_fault_is_found_in_any_piece),
        CONTEXT_TEST(any_bytes_are_written_as_strict_text),
        CONTEXT_TEST(base64_is_written_as_in_its_rfc),
        CONTEXT_TEST(empty_lists_count_toward_a_reply),
        CONTEXT_TEST(names_follow_the_rule),
        CONTEXT_TEST(damage_is_survived),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
