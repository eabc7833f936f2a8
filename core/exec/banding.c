/* Finds the steps that work on the same tall rows, and makes one step of them (bands.h).
 *
 * A group starts at any step that can be cut, and takes in later ones that read its rows. A step in
 * between goes before the group, unless it needs what only the whole group gives. No two steps
 * write one buffer, so any such order is sound. */
#include "core/base/arith.h"
#include "core/base/pool.h"
#include "core/exec/bands.h"
#include "core/exec/planner.h"

enum {
    BAND_BYTES = TD_NEST_BYTES, /* of all that a band touches, which should stay in L2 */
    MOST_UNCUT_BYTES =
        BAND_BYTES / 8, /* weights are packed again, and folds added, for each band */
    FEWEST_ROWS = 16,
    FEWEST_BANDS = 24,
    WHOLE_STRIPS = 48,     /* rows that fill both a product's tiles and any vector */
    LEAST_BYTES = 4 << 20, /* less stays in the caches from one whole step to the next */
    MOST_PIECE_COST = 1000000,
    MOST_BANDS_IN_PIECE = 8, /* whose folds are added one by one */
    AMPLE_PIECES = 32,
    MOST_STEPS = 48, /* in a group, or passed over by it */
    MOST_PASSED = 8, /* in a row */
    MOST_USES = 2 * TD_MAX_OPERANDS
};

/* What a group does with one buffer. */
typedef struct use {
    int buffer;
    int reads;
    const td_operand *made; /* as a step of the group writes it; or NULL */
    td_kernel fold;
    size_t row_bytes, uncut_bytes;
    int outer;    /* its place among the new step's operands, or TD_IN_NEST */
    int64_t nest; /* its offset there */
} use;

typedef struct group {
    int64_t rows, band_rows;
    size_t row_bytes, uncut_bytes;
    size_t reread_bytes; /* of a row */
    double cost;
    int count;
    use uses[MOST_USES];
} group;

typedef enum side {
    BEFORE,
    INSIDE,
    AFTER
} side;

typedef struct tally {
    int reads;
    size_t late; /* one more than the first step of the last group that it had to wait for */
} tally;

typedef struct bander {
    planner *p;
    const pending *steps; /* as they were */
    size_t first, end;    /* the group's first step, and one past its last */
    side sides[MOST_STEPS];
    group group;
    tally *tallies; /* for each buffer that those steps know */
} bander;

/* ---- Growing a group ---- */

static bool cut_step(const td_step *step, int64_t rows, td_row_cut *cuts)
{
    td_view views[TD_MAX_OPERANDS];
    for (int i = 0; step->op->cut && i < step->inputs + step->outputs; i++) {
        td_operand_view(&step->operands[i], &views[i]);
        cuts[i] = (td_row_cut){TD_UNCUT, TD_KERNEL_ADD};
    }
    td_launch l = {step->params, views, views + step->inputs, step->inputs, step->outputs, 0, 0};
    return step->op->cut && step->op->cut(&l, rows, cuts);
}

static int64_t stride_bytes(const td_operand *o, int axis)
{
    return axis == TD_UNCUT ? 0 : o->dims[o->rank + axis] * (int64_t)td_dtype_size(o->dtype);
}

/* Of distinct elements, apart from that axis. */
static size_t bytes_across(const td_operand *o, int cut)
{
    size_t bytes = td_dtype_size(o->dtype);
    for (int axis = 0; axis < o->rank; axis++)
        if (axis != cut && stride_bytes(o, axis))
            bytes = td_size_mul(bytes, (size_t)o->dims[axis]);
    return bytes;
}

/* Whether each row of the operand lies within the same row of a dense buffer. */
static bool keeps_to_rows(const td_operand *o, int cut, size_t row_bytes)
{
    int64_t low = o->offset, high = o->offset;
    for (int axis = 0; axis < o->rank; axis++) {
        int64_t reach = axis == cut ? 0 : (o->dims[axis] - 1) * stride_bytes(o, axis);
        *(reach < 0 ? &low : &high) += reach;
    }
    return row_bytes && stride_bytes(o, cut) == (int64_t)row_bytes && low >= 0 &&
           high < (int64_t)row_bytes;
}

static use *find_use(group *g, int buffer_index)
{
    for (use *u = g->uses; u < g->uses + g->count; u++)
        if (u->buffer == buffer_index)
            return u;
    return NULL;
}

static void widen(size_t *most, size_t bytes, size_t *total)
{
    if (bytes > *most) {
        *total = td_size_add(*total, bytes - *most);
        *most = bytes;
    }
}

static bool add_operand(group *g, const td_operand *o, td_row_cut cut, bool made)
{
    use *u = find_use(g, o->index);
    if (u ? u->made && !keeps_to_rows(o, cut.axis, u->row_bytes) : g->count == MOST_USES)
        return false;
    if (!u) {
        u = &g->uses[g->count++];
        *u = (use){.buffer = o->index, .made = made ? o : NULL, .fold = cut.fold};
    }
    u->reads += !made;
    size_t bytes = bytes_across(o, cut.axis);
    if (stride_bytes(o, cut.axis)) {
        g->reread_bytes += u->row_bytes ? bytes : 0;
        widen(&u->row_bytes, bytes, &g->row_bytes);
    } else {
        widen(&u->uncut_bytes, bytes, &g->uncut_bytes);
    }
    return bytes && bytes <= BAND_BYTES;
}

static bool is_fold(const use *u)
{
    return u->made && !u->row_bytes;
}

static bool stays_inside(const bander *s, const use *u)
{
    return u->made && !is_fold(u) && u->reads == s->tallies[u->buffer].reads &&
           s->p->buffers.items[u->buffer].region == TD_IN_ARENA;
}

/* How many rows cost as much as a piece may. */
static int64_t affordable_rows(const group *g)
{
    return g->cost < MOST_PIECE_COST ? g->rows
                                     : (int64_t)((double)g->rows * MOST_PIECE_COST / g->cost);
}

/* 0 if too few rows would fit. */
static int64_t choose_band(const group *g)
{
    if (g->uncut_bytes > MOST_UNCUT_BYTES || !g->row_bytes)
        return 0;
    int64_t rows = (int64_t)((BAND_BYTES - g->uncut_bytes) / g->row_bytes);
    rows = td_min(rows, td_min(affordable_rows(g), g->rows / FEWEST_BANDS));
    return rows - rows % (rows < 2 * WHOLE_STRIPS ? FEWEST_ROWS : WHOLE_STRIPS);
}

static bool try_to_add(bander *s, const td_step *step)
{
    td_row_cut cuts[TD_MAX_OPERANDS];
    if (!cut_step(step, s->group.rows, cuts))
        return false;
    group g = s->group;
    g.cost += step->cost;
    for (int i = 0; i < step->inputs + step->outputs; i++)
        if (!add_operand(&g, &step->operands[i], cuts[i], i >= step->inputs))
            return false;
    int outer = 0;
    for (int i = 0; i < g.count; i++)
        outer += !stays_inside(s, &g.uses[i]);
    g.band_rows = choose_band(&g);
    bool shares_rows = !s->group.count || g.reread_bytes > s->group.reread_bytes;
    if (!shares_rows || outer > TD_MAX_OPERANDS || !g.band_rows)
        return false;
    s->group = g;
    return true;
}

static side take_side(bander *s, const td_step *step)
{
    bool late = false, dependent = false;
    for (int i = 0; i < step->inputs; i++) {
        const use *u = find_use(&s->group, step->operands[i].index);
        late |= s->tallies[step->operands[i].index].late == s->first + 1;
        dependent |= u && u->made;
    }
    if (!late && try_to_add(s, step))
        return INSIDE;
    if (!late && !dependent)
        return BEFORE;
    for (int i = 0; i < step->outputs; i++)
        s->tallies[step->operands[step->inputs + i].index].late = s->first + 1;
    return AFTER;
}

/* False unless there is a group that starts at `first` and spares a good share of its traffic. */
static bool find_group(bander *s, size_t step_count)
{
    const td_step *step = &s->steps[s->first].step;
    td_view out = view_of(&step->operands[step->inputs]);
    group *g = &s->group;
    int64_t rows = out.shape.rank ? out.shape.dims[td_leading_axis(&out.shape)] : 1;
    if (rows < (int64_t)FEWEST_BANDS * FEWEST_ROWS)
        return false;
    *g = (group){.rows = rows};
    s->end = s->first;
    for (size_t at = s->first; at < step_count && at - s->first < MOST_STEPS &&
                               at - s->end <= (g->count ? MOST_PASSED : 0);
         at++)
        if ((s->sides[at - s->first] = take_side(s, &s->steps[at].step)) == INSIDE)
            s->end = at + 1;
    return s->end > s->first + 1 && 4 * g->reread_bytes >= g->row_bytes &&
           td_size_mul(g->row_bytes, (size_t)rows) >= LEAST_BYTES;
}

/* ---- Making its step ---- */

/* Gives the bytes taken of the nest. A fold has a place both there and outside. */
static int64_t place_uses(bander *s, int64_t band, td_step *joint)
{
    int64_t taken = 0;
    for (int made = 0; made < 2; made++) {
        for (use *u = s->group.uses; u < s->group.uses + s->group.count; u++) {
            if (made != (u->made != NULL))
                continue;
            bool inside = stays_inside(s, u);
            u->outer = inside ? TD_IN_NEST : joint->inputs + joint->outputs;
            *(made ? &joint->outputs : &joint->inputs) += !inside;
            u->nest = taken;
            if (inside || is_fold(u))
                taken +=
                    td_round_up((int64_t)(u->uncut_bytes + u->row_bytes * (size_t)band), TD_ALIGN);
        }
    }
    return taken;
}

static td_band_step band_step_of(bander *s, const td_step *step)
{
    td_row_cut cuts[TD_MAX_OPERANDS];
    td_band_operand operands[TD_MAX_OPERANDS];
    size_t count = cut_step(step, s->group.rows, cuts) ? (size_t)(step->inputs + step->outputs) : 0;
    for (size_t i = 0; i < count; i++) {
        const td_operand *old = &step->operands[i];
        const use *u = find_use(&s->group, old->index);
        bool nested = u->outer == TD_IN_NEST || is_fold(u);
        operands[i] = (td_band_operand){*old, cuts[i], nested ? 0 : stride_bytes(old, cuts[i].axis),
                                        .totals = u->outer};
        operands[i].all_rows.index = nested ? TD_IN_NEST : u->outer;
        operands[i].all_rows.offset += nested ? u->nest : 0;
    }
    return (td_band_step){step->op, step->params, keep(s->p, operands, count * sizeof *operands),
                          step->inputs, step->outputs};
}

/* All but its operands. False if the nest has no room for the steps' workspace. */
static bool make_joint(bander *s, td_step *joint)
{
    const group *g = &s->group;
    int64_t band = g->band_rows;
    int64_t in_piece =
        td_min(td_min(g->rows / AMPLE_PIECES, affordable_rows(g)) / band, MOST_BANDS_IN_PIECE);
    td_band_step steps[MOST_STEPS];
    td_bands bands = {g->rows, band, band * td_max(in_piece, 1), place_uses(s, band, joint),
                      .steps = steps};
    td_step_name name = {0};
    for (size_t at = s->first; at < s->end; at++) {
        if (s->sides[at - s->first] == INSIDE) {
            steps[bands.count++] = band_step_of(s, &s->steps[at].step);
            td_add_to_name(&name, " | ", s->steps[at].step.name);
        }
    }
    bands.steps = keep(s->p, steps, (size_t)bands.count * sizeof *steps);
    joint->params = keep(s->p, &bands, sizeof bands);
    joint->name = keep(s->p, name.text, name.length + 1);
    return !td_broken(s->p->b) &&
           td_size_add((size_t)bands.workspace, td_bands_workspace(s->p->b->cx, &bands)) <=
               TD_NEST_BYTES;
}

static void add_side(bander *s, side wanted)
{
    for (size_t at = s->first; at < s->end; at++)
        if (s->sides[at - s->first] == wanted)
            (void)TD_PUSH(s->p->b->cx, &s->p->steps, s->steps[at]);
}

/* Each fold leaves a row for each piece, which a step of its own folds. */
static void add_joint(bander *s, td_step joint)
{
    planner *p = s->p;
    const td_bands *bands = joint.params;
    int64_t pieces = td_ceil_div(bands->rows, bands->piece_rows);
    joint.operands = TD_NEW(p->b->cx, &p->plan->memory, td_operand, joint.inputs + joint.outputs);
    (void)TD_PUSH(p->b->cx, &p->steps, (pending){joint, 0, NULL});
    for (const use *u = s->group.uses; u < s->group.uses + s->group.count; u++) {
        if (u->outer == TD_IN_NEST || td_broken(p->b))
            continue;
        td_operand *outer = &joint.operands[u->outer];
        *outer = u->made ? *u->made : (td_operand){.index = u->buffer};
        if (!is_fold(u))
            continue;
        td_shape rows = {2, {pieces, (int64_t)(u->uncut_bytes / td_dtype_size(outer->dtype))}};
        td_view totals = td_view_dense(outer->dtype, &rows, NULL);
        *outer = operand_of(p, &totals, 0, 0);
        pending folding = td_fold_rows(p, &(td_fold){u->fold, 0}, 1, outer, u->made);
        (void)TD_PUSH(p->b->cx, &p->steps, folding);
    }
}

void td_form_bands(planner *p)
{
    bander s = {p, p->steps.items, .tallies = TD_SCRATCH(p->b, tally, p->buffers.count)};
    size_t count = p->steps.count;
    for (size_t at = 0; at < count && td_pace(p->b); at++)
        for (int i = 0; i < s.steps[at].step.inputs; i++)
            s.tallies[s.steps[at].step.operands[i].index].reads++;
    memset(&p->steps, 0, sizeof p->steps);
    for (; s.first < count && td_pace(p->b); s.first = s.end) {
        td_step joint = {.op = &td_op_bands};
        if (find_group(&s, count) && make_joint(&s, &joint)) {
            joint.cost = s.group.cost;
            add_side(&s, BEFORE);
            add_joint(&s, joint);
            add_side(&s, AFTER);
        } else {
            s.end = s.first + 1;
            (void)TD_PUSH(p->b->cx, &p->steps, s.steps[s.first]);
        }
    }
    td_free((void *)s.steps);
}
