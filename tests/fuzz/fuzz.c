/* libFuzzer's entry points, and what holds for every input: no leak, and no long computation. */
#include "tests/fuzz/fuzz.h"

#include <jansson.h>
#include <sanitizer/asan_interface.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "core/ops/catalogue.h"
#include "core/tensor/dtype.h"
#include "proto/native/reply.h"

#define BUDGET (16 << 20)
#define FENCE_BYTES 16
#define PATIENCE_NANOSECONDS 50000000
/* Of processor time, which a loaded machine does not stretch. */
#define LONGEST_SECONDS 3

static td_runtime *runtime;
static const char *sown_in;
static FILE *dictionary;

/* Copies come from malloc, so that the sanitizer guards their ends. */
typedef struct copy {
    struct copy *next;
    char text[];
} copy;
static copy *copies;

void fuzz_fail(const td_ctx *cx, const char *claim, const char *file, int line)
{
    fprintf(stderr, "%s:%d: wanted %s\n", file, line, claim);
    if (cx && td_failed(cx))
        fprintf(stderr, "%s: %s (at %s)\n", td_code_name(cx->error.code), cx->error.message,
                cx->error.at);
    abort();
}

static FILE *create(const char *name, int number)
{
    char path[4096];
    snprintf(path, sizeof path, "%s/%s%.0d", sown_in, name, number);
    FILE *file = fopen(path, "wb");
    WANT(NULL, file);
    return file;
}

void fuzz_seed_bytes(const char *line, const void *bytes, size_t size)
{
    static int count;
    FILE *file = create("corpus/seed", ++count);
    if (line)
        fprintf(file, "%s\n", line);
    fwrite(bytes, 1, size, file);
    fclose(file);
}

void fuzz_seeds(const char *const *texts, size_t count)
{
    for (size_t i = 0; i < count; i++)
        fuzz_seed_bytes(NULL, texts[i], strlen(texts[i]));
}

void fuzz_words(const char *words)
{
    for (; *words; words += *words == ' ') {
        fputc('"', dictionary);
        while (*words && *words != ' ')
            fprintf(dictionary, "\\x%02x", (unsigned char)*words++);
        fputs("\"\n", dictionary);
    }
}

void fuzz_op_words(void)
{
    for (size_t i = 0; i < td_catalogue_size(); i++) {
        const td_signature *op = td_catalogue_entry(i);
        fuzz_words(op->name);
        for (int attr = 0; attr < td_attr_count(op); attr++)
            fuzz_words(op->attrs[attr].name);
    }
    for (td_dtype dtype = 0; dtype < TD_DTYPE_COUNT; dtype++)
        fuzz_words(td_dtype_name(dtype));
}

char *fuzz_take(td_body *input, char separator)
{
    const char *found = memchr(input->data, separator, input->size);
    size_t length = found ? (size_t)(found - input->data) : input->size;
    copy *fresh = calloc(1, sizeof *fresh + length + 1);
    WANT(NULL, fresh);
    fresh->next = copies;
    copies = fresh;
    memcpy(fresh->text, input->data, length);
    input->data += length + (found != NULL);
    input->size -= length + (found != NULL);
    return fresh->text;
}

const char *fuzz_option(const char *line, const char *key)
{
    size_t length = strlen(key);
    for (td_body left = {.data = line, .size = strlen(line)}; left.size;) {
        const char *option = fuzz_take(&left, '&');
        if (strncmp(option, key, length) == 0 && option[length] == '=')
            return option + length + 1;
    }
    return NULL;
}

void fuzz_want_json(td_ctx *cx, const char *text, size_t size)
{
    json_error_t error;
    json_t *value = json_loadb(text, size, JSON_ALLOW_NUL | JSON_DECODE_INT_AS_REAL, &error);
    /* Neither of these is against the grammar. */
    enum json_error_code why = value ? json_error_unknown : json_error_code(&error);
    bool strict = value || why == json_error_numeric_overflow || why == json_error_null_byte_in_key;
    if (!strict)
        fprintf(stderr, "%s in %.*s\n", error.text, (int)size, text);
    WANT(cx, strict);
    json_decref(value);
}

void fuzz_renew(td_ctx *cx)
{
    td_error error = cx->error;
    td_ctx_clear(cx);
    cx->deadline = td_now() + PATIENCE_NANOSECONDS;
    if (error.code == TD_OK)
        return;
    WANT(cx, td_code_status(error.code) >= 400 && *error.message);
    td_buffer text = {.cx = cx};
    td_put_error(&text, &error);
    if (!td_failed(cx))
        fuzz_want_json(cx, text.data, text.size);
    td_free(text.data);
    td_ctx_clear(cx);
}

/* The sanitizer sees only an arena's chunks, so each block in one gets a fence. */
/* NOLINTBEGIN(bugprone-reserved-identifier) */
void *__real_td_arena_alloc(td_ctx *cx, td_arena *arena, size_t count, size_t size);
void *__wrap_td_arena_alloc(td_ctx *cx, td_arena *arena, size_t count, size_t size)
{
    size_t bytes = td_size_mul(count, size);
    char *block = __real_td_arena_alloc(cx, arena, 1, td_size_add(bytes, FENCE_BYTES));
    if (block)
        ASAN_POISON_MEMORY_REGION(block + bytes, FENCE_BYTES);
    return block;
}
/* NOLINTEND(bugprone-reserved-identifier) */

int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* FUZZ_SOW names a folder for `dictionary` and the seeds in `corpus/`. */
int LLVMFuzzerInitialize(int *argc, char ***argv) /* NOLINT(readability-non-const-parameter) */
{
    (void)argc, (void)argv;
    runtime = td_runtime_new(&(td_options){1, TD_ISA_PORTABLE, .max_memory = BUDGET}, NULL);
    WANT(NULL, runtime);
    if ((sown_in = getenv("FUZZ_SOW"))) {
        td_ctx cx;
        td_ctx_init(&cx, runtime);
        dictionary = create("dictionary", 0);
        fuzz_sow(&cx);
        WANT(&cx, !td_failed(&cx));
        fclose(dictionary);
        td_ctx_fini(&cx);
    }
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    size_t used = td_heap_used(runtime->heap);
    clock_t start = clock();
    td_ctx cx;
    td_ctx_init(&cx, runtime);
    fuzz_renew(&cx);
    fuzz_one(&cx, (td_body){(const char *)data, size, .limit = BUDGET / 4});
    td_ctx_fini(&cx);
    for (copy *next; copies; copies = next) {
        next = copies->next;
        free(copies);
    }
    while (td_cache_evict(runtime->plans) || td_cache_evict(runtime->packed))
        ;
    WANT(&cx, td_heap_used(runtime->heap) == used);
    WANT(&cx, clock() - start < LONGEST_SECONDS * CLOCKS_PER_SEC);
    return 0;
}
