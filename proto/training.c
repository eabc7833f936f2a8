/* Reading the optimizer, the batches and the length of a run. */
#include "proto/training.h"

#include <string.h>

#include "core/base/suggest.h"
#include "core/train/options.h"

/* Finds a word among `count` names, which lie `stride` bytes apart. */
static bool read_choice(td_ctx *cx, td_json value, const char *what, const char *const *names,
                        size_t stride, int count, int *choice)
{
    char known[96] = "", *end = known;
    td_suggestion nearest = {0};
    if (!td_json_text(value, &nearest.unknown))
        return false;
    for (*choice = 0; *choice < count; ++*choice) {
        const char *name = *(const char *const *)((const char *)names + (size_t)*choice * stride);
        if (strcmp(name, nearest.unknown) == 0)
            return true;
        td_suggest(&nearest, name);
        end = stpcpy(stpcpy(end, *choice ? ", " : ""), name);
    }
    return td_fail(cx, TD_BAD_REQUEST, "\"%.64s\" is none of the %s (%s)%s", nearest.unknown, what,
                   known, nearest.text);
}

static bool read_count(td_json value, int64_t *count)
{
    return td_json_integer(value, count) &&
           (*count > 0 || td_json_refuse(td_json_unbox(value), "a whole number above 0"));
}

/* ---- The optimizer ---- */

enum {
    NAME,
    LR,
    WEIGHT_DECAY,
    CLIP_NORM,
    SCHEDULE,
    WARMUP_STEPS,
    TOTAL_STEPS,
    MOMENTUM,
    NESTEROV,
    BETAS,
    EPS,
    TOLERANCE,
    HISTORY,
    SETTING_COUNT
};

#define ADAMS (1 << TD_ADAM | 1 << TD_ADAMW)
#define FIRST_ORDER (1 << TD_SGD | ADAMS)

static const struct {
    const char *key;
    unsigned methods;
} settings[SETTING_COUNT] = {
    [NAME] = {"name", FIRST_ORDER | 1 << TD_LBFGS},
    [LR] = {"lr", FIRST_ORDER},
    [WEIGHT_DECAY] = {"weight_decay", FIRST_ORDER},
    [CLIP_NORM] = {"clip_norm", FIRST_ORDER},
    [SCHEDULE] = {"schedule", FIRST_ORDER},
    [WARMUP_STEPS] = {"warmup_steps", FIRST_ORDER},
    [TOTAL_STEPS] = {"total_steps", FIRST_ORDER},
    [MOMENTUM] = {"momentum", 1 << TD_SGD},
    [NESTEROV] = {"nesterov", 1 << TD_SGD},
    [BETAS] = {"betas", ADAMS},
    [EPS] = {"eps", ADAMS},
    [TOLERANCE] = {"tolerance", 1 << TD_LBFGS},
    [HISTORY] = {"history", 1 << TD_LBFGS},
};

static bool read_betas(td_ctx *cx, td_json value, double *betas)
{
    td_json_list list;
    if (!td_json_items(value, &list))
        return false;
    if (list.count != 2)
        return td_fail(cx, TD_BAD_REQUEST, "betas takes two numbers, not %zu", list.count);
    for (size_t i = 0; i < list.count; i++)
        if (!td_json_real(list.items[i], &betas[i]))
            return td_fail_under(cx, "%zu", i);
    return true;
}

static bool read_schedule(td_ctx *cx, td_json value, td_schedule_kind *schedule)
{
    int choice = 0;
    bool ok = read_choice(cx, value, "schedules", td_schedule_names, sizeof *td_schedule_names,
                          TD_SCHEDULE_COUNT, &choice);
    *schedule = (td_schedule_kind)choice;
    return ok;
}

static bool read_setting(td_ctx *cx, int key, td_json value, td_optimizer *o)
{
    double *const reals[SETTING_COUNT] = {
        [LR] = &o->lr,   [WEIGHT_DECAY] = &o->weight_decay, [CLIP_NORM] = &o->clip_norm,
        [EPS] = &o->eps, [MOMENTUM] = &o->momentum,         [TOLERANCE] = &o->tolerance};
    switch (key) {
    case SCHEDULE:
        return read_schedule(cx, value, &o->schedule);
    case WARMUP_STEPS:
        return td_json_integer(value, &o->warmup_steps);
    case TOTAL_STEPS:
        return read_count(value, &o->total_steps);
    case NESTEROV:
        return td_json_bool(value, &o->nesterov);
    case BETAS:
        return read_betas(cx, value, o->betas);
    case HISTORY:
        return td_json_integer(value, &o->history);
    default:
        return td_json_real(value, reals[key]);
    }
}

static bool read_method(td_ctx *cx, td_json name, td_optimizer *o)
{
    int method = TD_ADAM;
    if (td_json_given(name) && !read_choice(cx, name, "optimizers", &td_methods->name,
                                            sizeof *td_methods, TD_METHOD_COUNT, &method))
        return false;
    *o = td_optimizer_defaults((td_method)method);
    return true;
}

/* A name alone stands for that optimizer with its defaults. */
static bool read_optimizer(td_ctx *cx, td_json value, td_optimizer *o)
{
    if (!td_json_given(value) || td_json_unbox(value).kind == TD_JSON_STRING)
        return read_method(cx, value, o);
    const char *keys[SETTING_COUNT];
    td_json fields[SETTING_COUNT];
    for (int key = 0; key < SETTING_COUNT; key++)
        keys[key] = settings[key].key;
    if (!td_json_fields(value, "an optimizer", (td_names){keys, SETTING_COUNT}, fields))
        return false;
    if (!read_method(cx, fields[NAME], o))
        return td_fail_under(cx, "name");
    for (int key = NAME + 1; key < SETTING_COUNT; key++) {
        if (!td_json_given(fields[key]))
            continue;
        if (!(settings[key].methods >> o->method & 1))
            td_report(cx, TD_BAD_REQUEST, "%s takes no \"%s\"", td_methods[o->method].name,
                      keys[key]);
        if (td_failed(cx) || !read_setting(cx, key, fields[key], o))
            return td_fail_under(cx, "%s", keys[key]);
    }
    return true;
}

/* ---- The rest ---- */

static bool read_batch(td_ctx *cx, td_json value, td_batch *batch)
{
    static const char *const keys[] = {"size", "over", "shuffle"};
    td_json fields[3];
    if (!td_json_fields(value, "a batch", (td_names){keys, 3}, fields))
        return false;
    if (!td_json_given(fields[0]))
        td_report(cx, TD_BAD_REQUEST, "batch needs \"size\": the rows that a step sees");
    if (td_failed(cx) || !read_count(fields[0], &batch->size))
        return td_fail_under(cx, "size");
    if (td_json_given(fields[1]) && !td_json_names(fields[1], &batch->over))
        return td_fail_under(cx, "over");
    return !td_json_given(fields[2]) || td_json_bool(fields[2], &batch->shuffle) ||
           td_fail_under(cx, "shuffle");
}

static bool read_update(td_ctx *cx, td_arena *arena, td_json value, td_name_map *update)
{
    td_name_pair *pair = NULL;
    if (!td_json_count_members(value, &update->count) ||
        !(update->items = pair = TD_NEW(cx, arena, td_name_pair, update->count)))
        return false;
    for (td_member m = {.of = value}; td_json_next(&m); pair++) {
        pair->key = m.key;
        if (!td_json_text(m.value, &pair->value))
            return td_fail_under(cx, "%s", m.key);
    }
    return true;
}

static bool read_member(td_ctx *cx, td_arena *arena, int key, td_json value, td_training *t,
                        int64_t *commit_every)
{
    switch (key) {
    case TD_KEY_OPTIMIZER:
        return read_optimizer(cx, value, &t->optimizer);
    case TD_KEY_BATCH:
        return read_batch(cx, value, &t->batch);
    case TD_KEY_STEPS:
        return read_count(value, &t->steps);
    case TD_KEY_EPOCHS:
        return read_count(value, &t->epochs);
    case TD_KEY_STATE:
        return td_json_text(value, &t->state);
    case TD_KEY_UPDATE:
        return read_update(cx, arena, value, &t->update);
    default:
        return read_count(value, commit_every);
    }
}

bool td_training_read(td_ctx *cx, td_arena *arena, const td_json *fields, td_training *training,
                      int64_t *commit_every)
{
    static const char *const keys[TD_TRAINING_KEYS] = {TD_TRAINING_KEY_NAMES};
    for (int key = 0; key < TD_TRAINING_KEYS; key++)
        if ((key == TD_KEY_OPTIMIZER || td_json_given(fields[key])) &&
            !read_member(cx, arena, key, fields[key], training, commit_every))
            return td_fail_under(cx, "%s", keys[key]);
    return true;
}
