/* Choosing which two factors to multiply next. */
#include <math.h>

#include "core/base/arith.h"
#include "core/ops/contraction.h"

enum {
    MOST_SEARCHED = 10,     /* factors; the search looks at 3^n / 2 pairs */
    WIDEST_POOL = 64,       /* factors among which the greedy choice is made */
    GREEDY_PAIRS = 1 << 22, /* looked at in all, roughly */
    WRITE_COST = 16         /* of an element of a product, in multiply-adds */
};

static double size_of(const td_network *n, td_label_set labels)
{
    double size = 1;
    for (int first = 0; first < TD_LABEL_COUNT; first += 64)
        for (uint64_t bits = (uint64_t)(labels >> first); bits; bits &= bits - 1)
            size *= (double)td_max(n->sizes[first + __builtin_ctzll(bits)], 1);
    return size;
}

/* A product of too high a rank cannot be made at all, so it is dearer than any that can. */
static double result_size(const td_network *n, td_label_set kept)
{
    int rank = __builtin_popcountll((uint64_t)kept) + __builtin_popcountll((uint64_t)(kept >> 64));
    return rank > TD_MAX_RANK ? 1e200 : size_of(n, kept);
}

/* ---- The best order, from the best for each subset of the factors ---- */

typedef struct subset {
    td_label_set kept;
    double cost;
    unsigned first_part; /* holds its first factor */
} subset;

static void find_best_split(const td_network *n, subset *subsets, unsigned whole)
{
    subset *s = &subsets[whole];
    unsigned rest = whole & (whole - 1);
    s->cost = 0;
    for (unsigned second = rest; second; second = (second - 1) & rest) {
        const subset *a = &subsets[whole ^ second], *b = &subsets[second];
        double cost = a->cost + b->cost + size_of(n, a->kept | b->kept);
        if (second == rest || cost < s->cost) {
            s->cost = cost;
            s->first_part = whole ^ second;
        }
    }
    s->cost += rest ? WRITE_COST * result_size(n, s->kept) : 0;
}

static td_pairing *write_steps(const subset *subsets, unsigned whole, td_pairing *steps)
{
    if (!(whole & (whole - 1)))
        return steps;
    unsigned first = subsets[whole].first_part, second = whole ^ first;
    steps = write_steps(subsets, second, write_steps(subsets, first, steps));
    *steps = (td_pairing){__builtin_ctz(first), __builtin_ctz(second), subsets[whole].kept};
    return steps + 1;
}

static void search(const td_network *n, td_pairing *steps)
{
    subset subsets[1 << MOST_SEARCHED];
    unsigned all = (1U << n->count) - 1;
    for (unsigned whole = 1; whole <= all; whole++) {
        td_label_set inside = 0, outside = n->output;
        for (int i = 0; i < n->count; i++)
            *(whole >> i & 1 ? &inside : &outside) |= n->factors[i];
        subsets[whole].kept = inside & outside;
        find_best_split(n, subsets, whole);
    }
    write_steps(subsets, all, steps);
}

/* ---- A greedy order. The more factors there are, the fewer are in view at a time. ---- */

typedef struct candidate {
    td_label_set labels;
    double size;
    int factor;
} candidate;

typedef struct pool {
    candidate members[WIDEST_POOL]; /* in order of `factor` */
    int count;
    int holders[TD_LABEL_COUNT]; /* the factors that are left, and the output */
} pool;

static void count_holder(pool *p, td_label_set labels, int change)
{
    for (int label = 0; label < TD_LABEL_COUNT; label++)
        p->holders[label] += labels & td_label_bit(label) ? change : 0;
}

/* The two members whose product frees the most memory for the least work, of those that share a
 * label if any do. */
static td_pairing choose_members(const td_network *n, const pool *p)
{
    td_label_set held_by_two = 0;
    for (int label = 0; label < TD_LABEL_COUNT; label++)
        held_by_two |= p->holders[label] == 2 ? td_label_bit(label) : 0;
    td_pairing best = {0};
    double least = INFINITY;
    bool linked = false;
    for (int right = 1; right < p->count; right++) {
        for (int left = 0; left < right; left++) {
            const candidate *a = &p->members[left], *b = &p->members[right];
            td_label_set shared = a->labels & b->labels;
            if (linked && !shared)
                continue;
            td_label_set kept = (a->labels | b->labels) & ~(shared & held_by_two);
            double cost = size_of(n, a->labels | b->labels) +
                          WRITE_COST * (result_size(n, kept) - a->size - b->size);
            if (!best.right || cost < least || (shared && !linked)) {
                best = (td_pairing){left, right, kept};
                least = cost;
                linked = shared != 0;
            }
        }
    }
    return best;
}

static td_pairing multiply_members(const td_network *n, pool *p, td_pairing chosen)
{
    candidate *a = &p->members[chosen.left], *b = &p->members[chosen.right];
    td_pairing step = {a->factor, b->factor, chosen.kept};
    count_holder(p, a->labels, -1);
    count_holder(p, b->labels, -1);
    count_holder(p, chosen.kept, 1);
    *a = (candidate){chosen.kept, size_of(n, chosen.kept), a->factor};
    for (p->count--; b < p->members + p->count; b++)
        b[0] = b[1];
    return step;
}

static void choose_greedily(const td_network *n, td_pairing *steps)
{
    pool p = {0};
    count_holder(&p, n->output, 1);
    for (int i = 0; i < n->count; i++)
        count_holder(&p, n->factors[i], 1);
    int width = (int)fmin(2 + sqrt((double)GREEDY_PAIRS / n->count), WIDEST_POOL);
    for (int step = 0, next = 0; step < n->count - 1; step++) {
        for (; p.count < width && next < n->count; next++)
            p.members[p.count++] =
                (candidate){n->factors[next], size_of(n, n->factors[next]), next};
        steps[step] = multiply_members(n, &p, choose_members(n, &p));
    }
}

void td_order_products(const td_network *network, td_pairing *steps)
{
    if (network->count > MOST_SEARCHED)
        choose_greedily(network, steps);
    else if (network->count > 1)
        search(network, steps);
}
