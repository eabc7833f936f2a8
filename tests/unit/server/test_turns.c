/* Turns against their rule: a claim is granted just when no earlier one shares a name with it. */
#include "server/store/turns.h"
#include "tests/unit/support/fixture.h"

enum {
    PLAYERS = 12,
    NAMES = 6
};

typedef struct player {
    claim claim;
    td_arena arena;
    int workspace;
    unsigned names; /* a bit for each; 0 while it is not in line */
    int joined_at;
    bool has_turn;
} player;

static void on_granted(void *arg)
{
    player *p = arg;
    assert_false(p->has_turn);
    p->has_turn = true;
}

static void join(td_ctx *cx, turns *t, player *p, uint64_t *seed)
{
    static const char *const all[NAMES] = {"a", "b", "c", "d", "e", "f"};
    const char *chosen[NAMES];
    td_names names = {chosen, 0};
    p->workspace = (int)random_integer(seed, 0, 1);
    for (int i = 0; i < NAMES; i++) {
        if (random_integer(seed, 0, 2) == 0) {
            p->names |= 1U << i;
            chosen[names.count++] = all[i];
        }
    }
    td_heap_fail_at(cx->heap, random_integer(seed, 0, 10));
    if (turns_join(cx, t, &p->claim, &p->arena, all[p->workspace], names)) {
        assert_true(claim_is_for(&p->claim, names));
        p->has_turn = turns_await(t, &p->claim, on_granted, p);
    } else {
        assert_error(cx, TD_OUT_OF_MEMORY, "bytes");
        p->names = 0;
    }
    td_heap_fail_at(cx->heap, 0);
}

static void leave(turns *t, player *p)
{
    turns_leave(t, &p->claim);
    td_arena_fini(&p->arena);
    *p = (player){0};
}

static bool deserves_turn(const player *players, const player *p)
{
    for (const player *q = players; q < players + PLAYERS; q++)
        if (q->workspace == p->workspace && q->names & p->names && q->joined_at < p->joined_at)
            return false;
    return true;
}

static void claims_are_granted_in_order(void **state)
{
    turns t;
    turns_init(&t);
    player players[PLAYERS] = {0};
    uint64_t seed = 1;
    for (int now = 0; now < 20000; now++) {
        player *p = &players[random_integer(&seed, 0, PLAYERS - 1)];
        leave(&t, p);
        p->joined_at = now;
        if (random_integer(&seed, 0, 1))
            join(*state, &t, p, &seed);
        for (p = players; p < players + PLAYERS; p++)
            if (p->names)
                assert_int_equal(p->has_turn, deserves_turn(players, p));
    }
    for (int i = 0; i < PLAYERS; i++)
        leave(&t, &players[i]);
    assert_int_equal(t.lines.count, 0);
    turns_fini(&t);
}

int main(void)
{
    const struct CMUnitTest tests[] = {CONTEXT_TEST(claims_are_granted_in_order)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
