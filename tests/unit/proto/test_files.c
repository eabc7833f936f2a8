/* CSV, npz and gzip when they are cut off, damaged, short of memory or stopped. What good files
 * mean is tested against Python, in tests/api. */
#include "proto/body/gzip.h"
#include "tests/unit/proto/wire.h"

/* By Python's zipfile, deflated and with force_zip64: a.npy holds the int16 values 7 and -8. */
static const char npz[] =
    "PK\003\004-\000\000\000\010\000\000\000!\000\350\017\256\216\377\377\377\377\377\377\377"
    "\377\005\000\024\000a.npy\001\000\020\000A\000\000\000\000\000\000\000B\000\000\000\000"
    "\000\000\000\233\354\027\352\033\020\311\310`\314P\255\236\222Z\234\134\244n\245n\223i"
    "\244\256\243\236\226_TR\224\230\027\237_\224\222\012\024uK\314)N\325Q/\316H,HU\267\3220"
    "\322\321\254\345bg\370\361\037\000PK\001\002-\003-\000\000\000\010\000\000\000!\000\350"
    "\017\256\216B\000\000\000A\000\000\000\005\000\000\000\000\000\000\000\000\000\000\000"
    "\200\001\000\000\000\000a.npyPK\005\006\000\000\000\000\001\000\001\0003\000\000\000y"
    "\000\000\000\000\000";

/* By Python's gzip: "[8, 9", 3,000 spaces and "]". */
static const char gzip[] =
    "\037\213\010\000\000\000\000\000\002\003\213\266\320Q\260T\030\005\243`\024\214\202Q0"
    "\012F\301(\030\005\243`\024\014z\020\013\000\005_\267=\276\013\000\000";

static const char csv[] = "\xef\xbb\xbfsep=;\r\nM\xe4rz;;\r\n\r\n;\"a \"\"1\"\"\";b\r\n;kg;m\r\n"
                          "x;1.000,5;NA\r\n;;\r\ny;\"\xe2\x88\x92"
                          "2\";3e1\r\nTotal;1;2";

static const td_hint lenient = {.csv.missing = "nan"};

static void pass_through(td_ctx *cx, const td_format *format, td_body body, td_hint hint)
{
    td_tensor *tensor = read_one(cx, format, body, hint);
    if (tensor)
        free((void *)write_one(cx, format, tensor, false).data);
    td_tensor_unref(tensor);
}

static void pass_npz(td_ctx *cx, td_body body)
{
    pass_through(cx, &td_format_npz, body, NO_HINT);
}

static void pass_csv(td_ctx *cx, td_body body)
{
    pass_through(cx, &td_format_csv, body, lenient);
}

static void pass_csv_columns(td_ctx *cx, td_body body)
{
    pass_through(cx, &td_format_csv, body,
                 (td_hint){.csv = {.columns = "c,1", .skip = "1", .labels = "no,yes"}});
}

static void pass_gzip(td_ctx *cx, td_body body)
{
    td_inflate(cx, &body);
    td_free(body.block);
}

static void npz_survives_damage(void **state)
{
    assert_tensor(*state, read_one(*state, &td_format_npz, BYTES(npz), NO_HINT),
                  "{\"dtype\":\"int16\",\"shape\":[2],\"data\":[7,-8]}");
    torment(*state, pass_npz, BYTES(npz));
}

static void gzip_survives_damage(void **state)
{
    td_ctx *cx = *state;
    td_body body = BYTES(gzip);
    body.limit = 3005;
    assert_false(td_inflate(cx, &body));
    assert_error(cx, TD_TOO_LARGE, "3005");
    body.limit++;
    assert_true(td_inflate(cx, &body));
    assert_tensor(cx, read_one(cx, &td_format_json, body, AS(TD_INT8)),
                  "{\"dtype\":\"int8\",\"shape\":[2],\"data\":[8,9]}");
    td_free(body.block);
    torment(cx, pass_gzip, BYTES(gzip));
}

/* A part of a CSV file may well be a good one. */
static void assert_csv_survives(td_ctx *cx, attempt_fn *attempt, td_body body)
{
    disturb(cx, attempt, body);
    for (body.size--; body.size; body.size--) {
        td_code code = attempt_on_copy(cx, attempt, body);
        assert_true(code == TD_OK || td_code_status(code) == 400);
    }
}

static void csv_survives_damage(void **state)
{
    assert_tensor(*state, read_one(*state, &td_format_csv, BYTES(csv), lenient),
                  "{\"dtype\":\"float64\",\"shape\":[3,2],"
                  "\"data\":[[1000.5,\"NaN\"],[\"NaN\",\"NaN\"],[-2.0,30.0]]}");
    assert_csv_survives(*state, pass_csv, BYTES(csv));
    assert_csv_survives(*state, pass_csv, TEXT(",0,1\n0,.5,1\n1,inf,\"1,000\"\n"));
    assert_csv_survives(*state, pass_csv,
                        BYTES("\xff\xfe"
                              "a\0\n\0"
                              "1\0"));
    assert_csv_survives(*state, pass_csv_columns, TEXT("\"\n\"b\" \"c\"\n\"r\" 1 2\n\"s\" 3 4"));
}

/* Any mixture of what CSV is made of gives a tensor or a client's error. */
static void random_csv_is_survived(void **state)
{
    static const char *const parts[] = {"1", "0",  "2020", ".5",   "234",  ",",  ",",
                                        ";", "\t", " ",    "\n",   "\n",   "\r", "\"",
                                        "a", "NA", "# ",   "\xc2", "Total"};
    static const char *const truths[] = {NULL, NULL, "true", "false"};
    td_ctx *cx = *state;
    uint64_t seed = 5;
    for (size_t round = 0; round < 40000; round++) {
        char text[256] = "", *end = text;
        for (int64_t count = random_integer(&seed, 0, 24); count > 0; count--)
            end = stpcpy(end, parts[random_bits(&seed) % TD_COUNT_OF(parts)]);
        td_csv_options options = {.header = truths[round % 4],
                                  .missing = round % 3 ? "nan" : NULL,
                                  .skip = round % 5 ? NULL : "0",
                                  .column = round % 7 ? NULL : "1"};
        pass_through(cx, &td_format_csv, TEXT(text), (td_hint){.csv = options});
        assert_true(!td_failed(cx) || td_code_status(cx->error.code) == 400);
        td_ctx_clear(cx);
    }
}

static void all_of_them_can_be_stopped(void **state)
{
    td_ctx *cx = *state;
    static char rows[1 << 18];
    for (size_t i = 0; i < sizeof rows; i++)
        rows[i] = "1,2\n"[i % 4];
    atomic_bool cancel = true;
    cx->cancel = &cancel;
    assert_int_equal(attempt_on_copy(cx, pass_npz, BYTES(npz)), TD_CANCELLED);
    assert_int_equal(attempt_on_copy(cx, pass_gzip, BYTES(gzip)), TD_CANCELLED);
    assert_null(
        read_one(cx, &td_format_csv, (td_body){.data = rows, .size = sizeof rows}, NO_HINT));
    assert_error(cx, TD_CANCELLED, "cancelled");
    cx->cancel = NULL;
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CONTEXT_TEST(npz_survives_damage),        CONTEXT_TEST(gzip_survives_damage),
        CONTEXT_TEST(csv_survives_damage),        CONTEXT_TEST(random_csv_is_survived),
        CONTEXT_TEST(all_of_them_can_be_stopped),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
