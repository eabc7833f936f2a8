/* NumPy's .npz: a zip archive of .npy files, read with libzip. */
#include "proto/format/npz.h"

#include <string.h>
#include <zip.h>

#include "core/base/arith.h"
#include "core/base/map.h"
#include "proto/body/gzip.h"
#include "proto/text/path.h"
#include "proto/text/unicode.h"

#define REQUEST_ENTRY "request.json"

enum {
    STEP_BYTES = 256 << 10,
    MAX_DIRECTORY_BYTES = 16 << 20,
    /* The least that an entry takes in the directory. */
    RECORD_BYTES = 46,
    /* The most that libzip allocates for a byte of it: 48 for an extra field of 4. */
    OVERHEAD = 12
};

/* The records at an archive's end, after PKWARE's APPNOTE.TXT: their sizes, and their fields. */
enum {
    END_BYTES = 22,
    END_COUNT_AT = 10,
    END_OFFSET_AT = 16,
    LOCATOR_BYTES = 20,
    LOCATOR_OFFSET_AT = 8,
    END64_BYTES = 56,
    END64_COUNT_AT = 32,
    END64_OFFSET_AT = 48,
    TAIL_BYTES = (64 << 10) + END_BYTES + LOCATOR_BYTES
};

/* The body as libzip's source, through which even its longest call can be stopped. */
typedef struct archive {
    td_ctx *cx;
    const td_body *body;
    size_t offset, served;
    size_t hidden; /* what stands before the directory, where arrays may imitate an end record */
    zip_error_t error;
    zip_t *zip;    /* NULL while the directory is being read */
    void *deposit; /* never touched: it holds libzip's place in the budget */
    size_t paid;   /* the bytes of directory that it covers */
} archive;

static bool recognise(const td_body *body)
{
    return td_body_starts_with(body, "PK\3\4") || td_body_starts_with(body, "PK\5\6");
}

/* libzip has no hook for its allocations, so the budget is charged for them beforehand. */
static bool pay_for_directory(archive *a, size_t bytes)
{
    if (bytes > MAX_DIRECTORY_BYTES)
        return td_fail(
            a->cx, TD_TOO_LARGE,
            "the list of entries is above the limit of %d bytes, which holds about 190,000 arrays "
            "with short names; send them in several files, or as safetensors",
            MAX_DIRECTORY_BYTES);
    if (bytes <= a->paid)
        return true;
    td_free(a->deposit);
    a->paid = bytes + bytes / 4;
    return (a->deposit = td_alloc(a->cx, a->paid * OVERHEAD)) != NULL;
}

static size_t field(const char *at, size_t width)
{
    size_t value = 0;
    memcpy(&value, at, width);
    return value;
}

typedef struct directory {
    size_t entries, offset;
} directory;

static directory stated_by(const td_body *body, const char *end)
{
    if (end - body->data < END64_BYTES + LOCATOR_BYTES ||
        memcmp(end - LOCATOR_BYTES, "PK\6\7", 4) != 0)
        return (directory){field(end + END_COUNT_AT, 2), field(end + END_OFFSET_AT, 4)};
    size_t at = field(end - LOCATOR_BYTES + LOCATOR_OFFSET_AT, 8);
    if (at > body->size - END64_BYTES)
        return (directory){0};
    return (directory){field(body->data + at + END64_COUNT_AT, 8),
                       field(body->data + at + END64_OFFSET_AT, 8)};
}

/* Of all that looks like an end record in the tail, from `from` on: the sum of the entries, and the
 * offset of the last. libzip tries each, and makes room for its entries before it reads any. */
static directory survey_tail(const td_body *body, size_t from)
{
    directory sum = {0};
    size_t at = body->size > TAIL_BYTES ? body->size - TAIL_BYTES : 0;
    for (at = from > at ? from : at; td_size_add(at, END_BYTES) <= body->size; at++) {
        if (body->data[at] != 'P' || memcmp(body->data + at, "PK\5\6", 4) != 0)
            continue;
        directory stated = stated_by(body, body->data + at);
        sum = (directory){td_size_add(sum.entries, stated.entries), stated.offset};
    }
    return sum;
}

static zip_int64_t serve_bytes(archive *a, void *to, size_t wanted)
{
    size_t left = a->body->size - a->offset, size = wanted < left ? wanted : left;
    if (!a->zip)
        pay_for_directory(a, a->served += size);
    if (!td_proceed(a->cx)) {
        zip_error_set(&a->error, ZIP_ER_READ, 0);
        return -1;
    }
    memcpy(to, a->body->data + a->offset, size);
    if (!a->zip && a->offset < a->hidden)
        memset(to, 0, size < a->hidden - a->offset ? size : a->hidden - a->offset);
    a->offset += size;
    return (zip_int64_t)size;
}

static zip_int64_t serve(void *arg, void *data, zip_uint64_t size, zip_source_cmd_t command)
{
    archive *a = arg;
    switch (command) {
    case ZIP_SOURCE_SUPPORTS:
        return ZIP_SOURCE_SUPPORTS_SEEKABLE;
    case ZIP_SOURCE_READ:
        return serve_bytes(a, data, size);
    case ZIP_SOURCE_SEEK: {
        zip_int64_t offset =
            zip_source_seek_compute_offset(a->offset, a->body->size, data, size, &a->error);
        if (offset < 0)
            return -1;
        a->offset = (size_t)offset;
        return 0;
    }
    case ZIP_SOURCE_TELL:
        return (zip_int64_t)a->offset;
    case ZIP_SOURCE_STAT:
        *(zip_stat_t *)data = (zip_stat_t){.valid = ZIP_STAT_SIZE, .size = a->body->size};
        return sizeof(zip_stat_t);
    case ZIP_SOURCE_ERROR:
        return zip_error_to_data(&a->error, data, size);
    default:
        return 0; /* there is nothing to open, close or free */
    }
}

static bool refuse(td_ctx *cx, zip_error_t *error)
{
    int code = zip_error_code_zip(error);
    if (code == ZIP_ER_NOZIP)
        return td_fail(cx, TD_BAD_FILE,
                       "the file has no list of entries at its end: is it cut off?");
    return td_fail(cx, code == ZIP_ER_MEMORY ? TD_OUT_OF_MEMORY : TD_BAD_FILE,
                   "the file is damaged or cannot be read: %s", zip_error_strerror(error));
}

static bool open_archive(archive *a)
{
    if (!recognise(a->body))
        return td_fail(a->cx, TD_BAD_FILE, "the body does not start as a zip archive does");
    a->hidden = survey_tail(a->body, 0).offset;
    if (!pay_for_directory(a, td_size_mul(survey_tail(a->body, a->hidden).entries, RECORD_BYTES)))
        return false;
    zip_error_t error;
    zip_error_init(&error);
    zip_source_t *source = zip_source_function_create(serve, a, &error);
    if (!source || !(a->zip = zip_open_from_source(source, ZIP_RDONLY, &error))) {
        refuse(a->cx, &error);
        zip_source_free(source);
    }
    zip_error_fini(&error);
    return !td_failed(a->cx);
}

static bool ends_with(const char *name, const char *suffix)
{
    size_t length = strlen(name);
    return length >= strlen(suffix) && strcmp(name + length - strlen(suffix), suffix) == 0;
}

/* What a desktop adds when it zips a folder. */
static bool is_clutter(const char *name)
{
    return ends_with(name, "/") || ends_with(name, ".DS_Store") ||
           strstr(name, "__MACOSX/") == name;
}

static bool describe(archive *a, zip_uint64_t index, zip_stat_t *entry)
{
    return zip_stat_index(a->zip, index, 0, entry) == 0 || refuse(a->cx, zip_get_error(a->zip));
}

static bool check_entry(td_ctx *cx, const zip_stat_t *entry)
{
    if (!ends_with(entry->name, TD_NPZ_SUFFIX) && strcmp(entry->name, REQUEST_ENTRY) != 0)
        return td_fail(cx, TD_BAD_FILE,
                       "the entry \"%.255s\" is not an .npy file; save a spreadsheet as CSV, and a "
                       "checkpoint as safetensors",
                       entry->name);
    if (entry->comp_method != ZIP_CM_STORE && entry->comp_method != ZIP_CM_DEFLATE)
        return td_fail(cx, TD_BAD_FILE, "the entry \"%.255s\" is neither stored nor deflated",
                       entry->name);
    return entry->size / TD_MAX_INFLATION <= entry->comp_size ||
           td_fail(cx, TD_BAD_FILE, "the entry \"%.255s\" is damaged: its size is impossible",
                   entry->name);
}

/* From the directory alone, so that nothing is inflated for a file that will be refused. */
static bool check_entries(archive *a, zip_uint64_t count)
{
    size_t packed = 0, inflated = 0;
    for (zip_uint64_t i = 0; i < count; i++) {
        zip_stat_t entry;
        if (!describe(a, i, &entry))
            return false;
        if (is_clutter(entry.name))
            continue;
        packed = td_size_add(packed, entry.comp_size);
        inflated = td_size_add(inflated, entry.size);
        if (!td_body_admits(a->cx, a->body, inflated) || !check_entry(a->cx, &entry))
            return false;
    }
    return packed <= a->body->size ||
           td_fail(a->cx, TD_BAD_FILE, "the file is damaged: its entries are larger than it is");
}

/* Reads on to the end, where libzip compares the checksum. `to` has a spare byte for that. */
static bool inflate_entry(archive *a, const zip_stat_t *entry, char *to)
{
    zip_file_t *file = zip_fopen_index(a->zip, entry->index, 0);
    if (!file)
        return refuse(a->cx, zip_get_error(a->zip));
    int64_t size = 0, stated = (int64_t)entry->size, got = 1;
    while (got > 0 && size <= stated && td_proceed(a->cx)) {
        got = zip_fread(file, to + size, (zip_uint64_t)td_min(stated + 1 - size, STEP_BYTES));
        size += got;
    }
    if (got < 0)
        refuse(a->cx, zip_file_get_error(file));
    else if (size != stated)
        td_report(a->cx, TD_BAD_FILE, "the entry is damaged: it is not of the size that it states");
    zip_fclose(file);
    return !td_failed(a->cx);
}

static bool add_array(td_ctx *cx, const char *file_name, td_body *npy, td_bundle *out)
{
    const char *name =
        td_arena_text(cx, &out->arena, file_name, strlen(file_name) - strlen(TD_NPZ_SUFFIX));
    if (!name || !td_format_npy.read(cx, npy, TD_ONE, &(td_hint){0}, out))
        return false;
    out->entries.items[out->entries.count - 1].name = name;
    return true;
}

/* As UTF-8, since it is kept terminated and UTF-16 is full of zero bytes. */
static bool keep_request(td_ctx *cx, td_text json, td_bundle *out)
{
    if (!td_text_decode(cx, &out->arena, &json))
        return false;
    if (td_text_has(json, '\0'))
        return td_fail(cx, TD_BAD_FILE,
                       "the request has a zero byte: is it UTF-16 without its mark?");
    return (out->request = td_arena_text(cx, &out->arena, json.at, td_text_size(json)));
}

static bool read_entry(archive *a, const zip_stat_t *entry, td_bundle *out)
{
    char *block = td_alloc(a->cx, entry->size + 1);
    td_body file = {.data = block, .size = entry->size, .block = block};
    if (block && inflate_entry(a, entry, block)) {
        if (strcmp(entry->name, REQUEST_ENTRY) == 0)
            keep_request(a->cx, td_body_text(&file), out);
        else
            add_array(a->cx, entry->name, &file, out);
    }
    td_free(file.block);
    return !td_failed(a->cx) || td_fail_under(a->cx, "%s", entry->name);
}

static bool is_new(td_ctx *cx, td_map *seen, const char *name)
{
    size_t before = seen->count;
    return td_map_put(cx, seen, name) &&
           (seen->count > before ||
            td_fail(cx, TD_BAD_FILE, "there are two entries called \"%.255s\"", name));
}

static void read_entries(archive *a, td_bundle *out)
{
    zip_uint64_t count = (zip_uint64_t)zip_get_num_entries(a->zip, 0);
    td_map seen = {0};
    bool ok = check_entries(a, count);
    for (zip_uint64_t i = 0; ok && i < count; i++) {
        zip_stat_t entry;
        ok = describe(a, i, &entry) &&
             (is_clutter(entry.name) ||
              (is_new(a->cx, &seen, entry.name) && read_entry(a, &entry, out)));
    }
    td_map_fini(&seen);
}

static bool read_npz(td_ctx *cx, td_body *body, td_arity arity, const td_hint *hint, td_bundle *out)
{
    (void)arity, (void)hint;
    archive a = {.cx = cx, .body = body};
    zip_error_init(&a.error);
    if (open_archive(&a))
        read_entries(&a, out);
    zip_discard(a.zip);
    td_free(a.deposit);
    zip_error_fini(&a.error);
    td_error_prefix(cx, "npz: ");
    return !td_failed(cx);
}

const td_format td_format_npz = {
    .name = "npz",
    .media_type = "application/x-npz",
    .several = true,
    .nanoseconds_per_element = 4,
    .recognise = recognise,
    .read = read_npz,
    .write = td_npz_write,
};
