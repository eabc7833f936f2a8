/* Naming a file's columns, and choosing those that make the tensor. */
#include <inttypes.h>
#include <string.h>
#include <strings.h>

#include "core/base/map.h"
#include "core/base/suggest.h"
#include "proto/csv/table.h"
#include "proto/json/write.h"

#define NAMED_TWICE SIZE_MAX

static bool read_names(td_csv_table *t)
{
    td_csv_cursor cursor = t->header ? t->header->start : t->data;
    if (!(t->columns = TD_NEW(t->cx, &t->arena, td_csv_column, (size_t)t->width)))
        return false;
    for (int64_t i = 0; i < t->width; i++) {
        t->columns[i].place = TD_CSV_UNUSED;
        if (!t->header)
            continue;
        const char *name =
            t->has_row_names && !i ? "" : td_csv_text(t->cx, &t->arena, td_csv_next(&cursor));
        if (!name)
            return false;
        /* numpy.savetxt writes the header as a comment. */
        t->columns[i].name = !i && strncmp(name, "# ", 2) == 0 ? name + 2 : name;
    }
    return !td_failed(t->cx);
}

/* Marks the columns that have no name, and nothing in the sample. */
static void find_void_columns(td_csv_table *t)
{
    for (int64_t i = 0; i < t->width; i++)
        if (!*t->columns[i].name)
            t->columns[i].place = TD_CSV_VOID;
    for (const td_csv_row *row = t->first; row < td_csv_sample_end(t); row++) {
        td_csv_cursor cursor = row->start;
        for (int64_t i = 0; i < row->extent && i < t->width; i++)
            if (td_text_size(td_csv_next(&cursor).text))
                t->columns[i].place = TD_CSV_UNUSED;
    }
}

/* The second name is what pandas gives an index that it has read back as a column. */
static bool is_index_name(const char *name)
{
    return name && (!*name || strcmp(name, "Unnamed: 0") == 0);
}

static void choose_all(td_csv_table *t)
{
    if (t->header)
        find_void_columns(t);
    for (int64_t i = 0; i < t->width; i++) {
        bool unnamed = is_index_name(t->columns[i].name) || (!i && t->has_row_names);
        if (t->columns[i].place == TD_CSV_VOID)
            td_csv_note_skipped(t, "column", i, "empty");
        else if (unnamed && !t->chosen && i + 1 < t->width)
            td_csv_note_skipped(t, "column", i, "index");
        else
            t->columns[i].place = t->chosen++;
    }
}

static bool index_names(td_csv_table *t, td_map *names)
{
    for (int64_t i = 0; t->header && i < t->width; i++) {
        size_t before = names->count;
        td_map_entry *entry = td_map_put(t->cx, names, t->columns[i].name);
        if (!entry || (i % 4096 == 0 && !td_proceed(t->cx)))
            return false;
        entry->index = names->count > before ? (size_t)i : NAMED_TWICE;
    }
    return true;
}

static bool refuse_name(td_csv_table *t, const char *name)
{
    td_suggestion nearest = {.unknown = name};
    for (int64_t i = 0; t->header && i < t->width && (i % 256 || td_proceed(t->cx)); i++)
        td_suggest(&nearest, t->columns[i].name);
    return td_fail(t->cx, TD_BAD_REQUEST,
                   "there is no column \"%.100s\"%s; the columns' numbers are 0 to %" PRId64 "%s",
                   name, t->header ? "" : ", and no header (header=true says that there is one)",
                   t->width - 1, nearest.text);
}

/* The one column that has the name in another case, or SIZE_MAX. */
static size_t find_loosely(td_csv_table *t, const char *name)
{
    size_t found = SIZE_MAX, count = 0;
    for (int64_t i = 0; t->header && i < t->width && (i % 4096 || td_proceed(t->cx)); i++)
        if (strcasecmp(name, t->columns[i].name) == 0 && !count++)
            found = (size_t)i;
    return count == 1 ? found : SIZE_MAX;
}

static bool take(td_csv_table *t, size_t index, const char *name)
{
    if (t->columns[index].place >= 0)
        return td_fail(t->cx, TD_BAD_REQUEST, "columns has \"%.100s\" twice", name);
    t->columns[index].place = t->chosen++;
    return true;
}

/* Reads the bound at `*text`, if there is one. A negative one counts from the end. */
static int64_t take_bound(const td_csv_table *t, const char **text, int64_t otherwise)
{
    const char *digits = *text + (**text == '-');
    if (*digits < '0' || *digits > '9')
        return otherwise;
    char *end;
    int64_t bound = strtoll(*text, &end, 10);
    *text = end;
    return bound < 0 ? t->width + bound : bound;
}

/* "1:4", "1:" or ":-1", as in a slice. False for anything else, and for one that is empty or passes
 * an end. */
static bool parse_range(const td_csv_table *t, const char *text, int64_t *from, int64_t *to)
{
    *from = take_bound(t, &text, 0);
    if (*text++ != ':')
        return false;
    *to = take_bound(t, &text, t->width);
    return !*text && 0 <= *from && *from < *to && *to <= t->width;
}

static bool choose(td_csv_table *t, const td_map *names, const char *name)
{
    const td_map_entry *entry = td_map_find(names, name);
    size_t index = entry ? entry->index : 0;
    if (!entry && !td_parse_size(name, &index))
        index = find_loosely(t, name);
    if (entry && index == NAMED_TWICE)
        return td_fail(t->cx, TD_BAD_REQUEST,
                       "two columns are called \"%.100s\"; give the number of one", name);
    if (index >= (size_t)t->width)
        return refuse_name(t, name);
    return take(t, index, name);
}

static bool choose_item(td_csv_table *t, const td_map *names, const char *name)
{
    int64_t from, to;
    if (td_map_find(names, name) || !parse_range(t, name, &from, &to))
        return choose(t, names, name);
    while (from < to && take(t, (size_t)from, name))
        from++;
    return from == to;
}

/* The list is itself a row of CSV, so a name with a comma in it is quoted. */
static void choose_listed(td_csv_table *t, const td_map *names, const char *list)
{
    td_csv_cursor cursor = td_csv_start(t->cx, td_text_whole(list), ',');
    const char *name;
    do
        name = td_csv_text(t->cx, &t->arena, td_csv_next(&cursor));
    while (name && choose_item(t, names, name) && (cursor.in_row || td_csv_has_row(&cursor)));
}

bool td_csv_choose_columns(td_csv_table *t, const td_csv_options *options)
{
    td_map names = {0};
    if (!read_names(t))
        return false;
    if (!options->column && !options->columns)
        choose_all(t);
    else if (index_names(t, &names) && options->column)
        choose(t, &names, options->column);
    else if (!td_failed(t->cx))
        choose_listed(t, &names, options->columns);
    td_map_fini(&names);
    return !td_failed(t->cx);
}

void td_csv_put_columns(td_buffer *out, td_csv_table *t)
{
    int64_t *order = TD_NEW(t->cx, &t->arena, int64_t, (size_t)t->chosen);
    if (!order)
        return;
    for (int64_t i = 0; i < t->width; i++)
        if (t->columns[i].place >= 0)
            order[t->columns[i].place] = i;
    td_put_open(out, '[');
    for (int64_t place = 0; place < t->chosen && (place % 4096 || td_proceed(t->cx)); place++) {
        if (t->header)
            td_put_text(out, t->columns[order[place]].name);
        else
            td_put_integer(out, order[place]);
    }
    td_put_close(out, ']');
}
