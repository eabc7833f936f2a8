/* Writing replies: to a file by way of a hidden one beside it, or to standard output. */
#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

#include "client/c/tensorctl/files.h"
#include "client/c/tensorctl/terminal.h"
#include "proto/format/format.h"

static char unfinished[PATH_MAX + 32];
static atomic_bool has_unfinished;

void output_abandon(void)
{
    if (atomic_exchange(&has_unfinished, false))
        unlink(unfinished);
}

static status refuse(const output *out)
{
    return fail(BAD_FILE, "cannot write %s: %s", out->path, strerror(errno));
}

/* A link keeps pointing at the file, and the file keeps its mode. Pipes and devices are written. */
static FILE *create(invocation *in, output *out)
{
    struct stat about;
    char resolved[PATH_MAX];
    bool exists = stat(out->path, &about) == 0;
    if (exists && !S_ISREG(about.st_mode))
        return fopen(out->path, "we");
    if (exists && access(out->path, W_OK) != 0)
        return NULL;
    mode_t mask = umask(0);
    umask(mask);
    out->target = realpath(out->path, resolved) ? format_text(in, "%s", resolved) : out->path;
    const char *slash = strrchr(out->target, '/');
    snprintf(unfinished, sizeof unfinished, "%.*s.tensorctl-XXXXXX",
             slash ? (int)(slash + 1 - out->target) : 0, out->target);
    int fd = mkstemp(unfinished);
    if (fd < 0)
        return NULL;
    has_unfinished = true;
    fchmod(fd, exists ? about.st_mode & 0777 : 0666 & ~mask);
    return fdopen(fd, "w");
}

static bool is_text(const char *format)
{
    return strcmp(format, "json") == 0 || strcmp(format, "csv") == 0 || strcmp(format, "dot") == 0;
}

status output_open(invocation *in, const char *path, const char *fallback_format, output *out)
{
    bool standard = !path || strcmp(path, "-") == 0;
    const char *format = option_value(in, OPTION_FORMAT),
               *dot = standard ? NULL : strrchr(path, '.');
    if (dot && (strcasecmp(dot, ".gz") == 0 || strcasecmp(dot, ".tsv") == 0))
        return fail(USAGE, "%s files can be read, but not written", dot);
    format = format ? format : format_of_path(path);
    format = format ? format : option_value(in, OPTION_JSON) ? "json" : fallback_format;
    *out = (output){standard ? "standard output" : path, format, .held.cx = in->cx};
    if (!format && !standard)
        return fail(USAGE,
                    "\"%s\" does not end in .npy, .npz, .safetensors, .csv or .json, so give "
                    "--format",
                    path);
    if (!format)
        return DONE;
    if (!(out->stream = standard ? stdout : create(in, out)))
        return output_close(out, refuse(out));
    out->to_terminal = isatty(fileno(out->stream));
    if (out->to_terminal && !is_text(format))
        return output_close(out,
                            fail(USAGE, "%s is not text, so send it to a file or a pipe", format));
    return DONE;
}

static bool write_piece(void *arg, const void *bytes, size_t size)
{
    output *out = arg;
    if (size)
        out->ends_in_newline = ((const char *)bytes)[size - 1] == '\n';
    if (out->to_terminal)
        td_buffer_add(&out->held, bytes, size);
    else if (fwrite(bytes, 1, size, out->stream) != size)
        return refuse(out) == DONE;
    return !td_failed(out->held.cx);
}

tdc_sink output_sink(output *out)
{
    return (tdc_sink){out->stream ? write_piece : NULL, out};
}

status output_tensor(invocation *in, output *out, td_tensor *tensor)
{
    const td_format *format = td_format_of_reply(in->cx, out->format, NULL, TD_ONE);
    td_payload file = {.text.cx = in->cx};
    if (format)
        format->write(&file, &(td_contents){TD_ONE, .tensors = {&(td_named){"out", tensor}, 1}});
    status outcome = td_failed(in->cx) ? fail_on_file(in, out->path) : DONE;
    for (size_t i = 0; !outcome && i < td_payload_segment_count(&file); i++) {
        td_segment piece = td_payload_segment(&file, i);
        if (piece.size && !write_piece(out, piece.data, piece.size))
            outcome = BAD_FILE;
    }
    td_payload_fini(&file);
    return outcome;
}

static bool finish(output *out)
{
    if (out->held.size)
        show_lines(out->stream, out->held.data, out->held.size);
    if (strcmp(out->format, "json") == 0 && !out->ends_in_newline)
        fputc('\n', out->stream);
    return fflush(out->stream) == 0 && (!out->target || (fsync(fileno(out->stream)) == 0 &&
                                                         rename(unfinished, out->target) == 0));
}

status output_close(output *out, status so_far)
{
    progress_clear();
    if (out->stream && so_far == DONE && !finish(out))
        so_far = refuse(out);
    if (so_far == DONE)
        has_unfinished = false;
    output_abandon();
    if (out->stream && out->stream != stdout)
        fclose(out->stream);
    td_free(out->held.data);
    *out = (output){0};
    return so_far;
}

status download(invocation *in, tdc_request request, output *out)
{
    request.query = option_query(in, (td_name_map)TDC_PAIRS({"format", out->format}));
    request.sink = output_sink(out);
    tdc_reply *reply = td_failed(in->cx) ? NULL : tdc_send(in->client, &request);
    status outcome = reply ? DONE : fail_request(in);
    tdc_reply_free(reply);
    return output_close(out, outcome);
}
