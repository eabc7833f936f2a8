/* The holdings, the disk behind them, and the thread that writes to both. */
#include "server/store/store.h"

#include "server/store/restore.h"
#include "server/store/writer.h"

struct store {
    holdings holdings;
    disk *disk; /* or NULL */
    writer *writer;
};

store *store_open(td_ctx *cx, store_limits limits, const char *directory)
{
    store *s = td_alloc_zeroed(cx, 1, sizeof *s);
    if (!s)
        return NULL;
    holdings_init(&s->holdings, limits);
    if (directory && !((s->disk = disk_open(cx, directory)) && restore(cx, s->disk, &s->holdings)))
        td_error_prefix(cx, "cannot use the data directory %s: ", directory);
    else if ((s->writer = writer_start(cx, &s->holdings, s->disk)))
        return s;
    store_free(s);
    return NULL;
}

void store_free(store *s)
{
    if (!s)
        return;
    writer_stop(s->writer);
    disk_close(s->disk);
    holdings_fini(&s->holdings);
    td_free(s);
}

bool store_is_durable(const store *s)
{
    return s->disk != NULL;
}

snapshot store_snapshot(store *s, const char *workspace)
{
    return holdings_snapshot(&s->holdings, workspace);
}

/* This may overwrite a sweep by the writer, which brings back only what nobody can see. */
static void commit_in_memory(holdings *h, transaction *t)
{
    snapshot draft = holdings_snapshot(h, t->workspace);
    if (transaction_apply(t, h, &draft))
        holdings_publish(t->cx, h, t->workspace, &draft, NULL);
    snapshot_fini(&draft);
    if (t->done)
        t->done(t);
}

void store_commit(store *s, transaction *t)
{
    if (s->disk)
        writer_submit(s->writer, t);
    else
        commit_in_memory(&s->holdings, t);
}

void store_rehearse(store *s, transaction *t)
{
    transaction_rehearse(t, &s->holdings);
}

bool store_check_room(td_ctx *cx, store *s, const char *workspace, td_names tensors)
{
    return holdings_check_room(cx, &s->holdings, workspace, tensors);
}
