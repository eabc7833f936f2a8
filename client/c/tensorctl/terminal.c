/* Escaping, aligning, and drawing progress. */
#include "client/c/tensorctl/terminal.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>
#include <wchar.h>

#include "core/base/arith.h"
#include "proto/text/unicode.h"

enum {
    BAR_WIDTH = 20,
    QUIET_NANOSECONDS = 200000000,
    REDRAW_NANOSECONDS = 80000000
};

typedef struct character {
    int length, width;
    char escape[12]; /* empty if it may be shown as it is */
} character;

static bool is_harmful(uint32_t code)
{
    return code < ' ' || (code >= 0x7f && code < 0xa0) || (code >= 0x2028 && code <= 0x202e) ||
           (code >= 0x2066 && code <= 0x2069);
}

static character read_character(const char *at, const char *end)
{
    character c = {.length = td_utf8_length(at, end)};
    uint32_t code = (unsigned char)*at;
    if (!c.length) {
        c.length = 1;
        c.width = snprintf(c.escape, sizeof c.escape, "\\x%02" PRIx32, code);
        return c;
    }
    code &= c.length > 1 ? 0xffU >> (c.length + 1) : 0x7f;
    for (int i = 1; i < c.length; i++)
        code = code << 6 | (at[i] & 0x3f);
    int width = wcwidth((wchar_t)code);
    c.width = is_harmful(code) ? snprintf(c.escape, sizeof c.escape, "\\u%04" PRIx32, code)
              : width < 0      ? 1
                               : width;
    return c;
}

static void show_range(FILE *out, const char *at, const char *end, bool lines)
{
    for (character c; at < end; at += c.length) {
        c = read_character(at, end);
        bool layout = *at == '\n' || *at == '\t' || (*at == '\r' && at + 1 < end && at[1] == '\n');
        if (*c.escape && !(lines && layout))
            fputs(c.escape, out);
        else
            fwrite(at, 1, (size_t)c.length, out);
    }
}

void show(FILE *out, const char *text)
{
    show_range(out, text, text + strlen(text), false);
}

void show_lines(FILE *out, const char *text, size_t size)
{
    show_range(out, text, text + size, true);
}

int shown_width(const char *text, size_t size)
{
    int width = 0;
    const char *end = text + size;
    for (character c; text < end; text += c.length, width += c.width)
        c = read_character(text, end);
    return width;
}

void print_json(const char *json)
{
    size_t size = strlen(json);
    size -= size && json[size - 1] == '\n';
    progress_clear();
    if (isatty(STDOUT_FILENO))
        show_lines(stdout, json, size);
    else
        fwrite(json, 1, size, stdout);
    putchar('\n');
}

typedef struct short_text {
    char text[32];
} short_text;

static short_text show_size(double bytes)
{
    static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
    size_t unit = 0;
    for (; bytes >= 1024 && unit + 1 < TD_COUNT_OF(units); unit++)
        bytes /= 1024;
    short_text size;
    snprintf(size.text, sizeof size.text, "%.*f %s", unit > 0, bytes, units[unit]);
    return size;
}

const char *size_text(invocation *in, double bytes)
{
    return format_text(in, "%s", show_size(bytes).text);
}

void table_add(table *t, const char *const *row)
{
    for (int column = 0; column < t->columns; column++)
        if (!TD_PUSH(t->in->cx, &t->cells, row[column]))
            return;
}

void table_print(table *t, const char *if_empty)
{
    size_t columns = (size_t)t->columns, count = t->cells.count;
    int widths[MOST_COLUMNS] = {0};
    const char **cells = t->cells.items;
    progress_clear();
    for (size_t i = 0; i < count; i++)
        widths[i % columns] =
            (int)td_max(widths[i % columns], shown_width(cells[i], strlen(cells[i])));
    for (size_t i = 0, gap = 0; i < count && count > columns; i++) {
        if (*cells[i]) {
            printf("%*s", (int)gap, "");
            show(stdout, cells[i]);
            gap = 0;
        }
        gap += (size_t)(widths[i % columns] - shown_width(cells[i], strlen(cells[i])) + 2);
        if ((i + 1) % columns == 0) {
            putchar('\n');
            gap = 0;
        }
    }
    if (count <= columns && !option_value(t->in, OPTION_QUIET))
        fprintf(stderr, "%s\n", if_empty);
    td_free(cells);
}

static struct {
    uint64_t first, latest; /* the first report, and the latest drawing */
    bool visible;
    tdc_activity activity;
    uint64_t since;    /* when the activity began, */
    int64_t done_then; /* and how far it was then */
} bar;

static void describe(char *line, size_t size, const tdc_progress *p, uint64_t now)
{
    bool steps = p->activity == TDC_RUNNING;
    if (p->activity == TDC_QUEUED || p->total <= 1 || (!steps && p->done == p->total)) {
        snprintf(line, size, "%s  %.0f s", p->activity == TDC_QUEUED ? "queued" : "working",
                 (double)(now - bar.first) / 1e9);
        return;
    }
    double share = fmin(fmax((double)p->done / (double)p->total, 0), 1);
    double rate = (double)(p->done - bar.done_then) / ((double)(now - bar.since + 1) / 1e9);
    int filled = (int)(share * BAR_WIDTH);
    char detail[96], left[32] = "";
    if (steps)
        snprintf(detail, sizeof detail, "step %" PRId64 "/%" PRId64 "  loss %.6g", p->done,
                 p->total, p->loss);
    else
        snprintf(detail, sizeof detail, "%s %s of %s",
                 p->activity == TDC_SENDING ? "sent" : "received", show_size((double)p->done).text,
                 show_size((double)p->total).text);
    if (steps && isnan(p->loss))
        *strstr(detail, "  loss") = '\0';
    if (rate > 0)
        snprintf(left, sizeof left, "  %.0f s left", (double)(p->total - p->done) / rate);
    snprintf(line, size, "%3d%% [%.*s%*s] %s%s", (int)(share * 100), filled,
             "====================", BAR_WIDTH - filled, "", detail, left);
}

void progress_draw(void *arg, const tdc_progress *progress)
{
    (void)arg;
    uint64_t now = td_now();
    if (!bar.first || progress->activity != bar.activity || progress->done < bar.done_then) {
        bar.first = bar.first ? bar.first : now;
        bar.activity = progress->activity;
        bar.since = now;
        bar.done_then = progress->done;
    }
    if (now - bar.first < QUIET_NANOSECONDS || now - bar.latest < REDRAW_NANOSECONDS)
        return;
    char line[192];
    struct winsize window = {0};
    describe(line, sizeof line, progress, now);
    ioctl(STDERR_FILENO, TIOCGWINSZ, &window);
    fprintf(stderr, "\r%.*s\033[K", window.ws_col ? window.ws_col - 1 : 79, line);
    bar.latest = now;
    bar.visible = true;
}

void progress_clear(void)
{
    if (bar.visible)
        fputs("\r\033[K", stderr);
    bar.visible = false;
    bar.first = 0;
}
