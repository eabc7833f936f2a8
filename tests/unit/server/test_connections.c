/* The limits on slow and idle clients, over loopback sockets and a clock of the test's own. */
#include <netinet/in.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "server/http/connections.h"
#include "tests/unit/support/fixture.h"

#define AT(seconds) ((uint64_t)(1 + (seconds)) * 1000000000)

typedef struct pair {
    int client, server;
    peer *peer;
} pair;

static int calls;

static void count_call(void *counter)
{
    ++*(int *)counter;
}

static pair connect_to(td_ctx *cx, connections *all, phase first)
{
    struct sockaddr_in at = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    int listener = socket(AF_INET, SOCK_STREAM, 0), client = socket(AF_INET, SOCK_STREAM, 0);
    assert_true(listener >= 0 && client >= 0 &&
                bind(listener, (struct sockaddr *)&at, sizeof at) == 0 &&
                listen(listener, 1) == 0 &&
                getsockname(listener, (struct sockaddr *)&at, &(socklen_t){sizeof at}) == 0 &&
                connect(client, (struct sockaddr *)&at, sizeof at) == 0);
    int server = accept(listener, NULL, NULL);
    close(listener);
    pair p = {client, server, peer_new(all, cx->heap, server, &calls)};
    peer_enter(p.peer, first);
    return p;
}

static void hang_up(pair p)
{
    peer_free(p.peer);
    close(p.client);
    close(p.server);
}

static void move(int from, int to, size_t size)
{
    static char bytes[16 << 10];
    assert_int_equal(send(from, bytes, size, 0), size);
    assert_int_equal(recv(to, bytes, size, MSG_WAITALL), size);
}

static bool is_cut_off(pair p)
{
    return poll(&(struct pollfd){.fd = p.server, .events = POLLRDHUP}, 1, 0) > 0;
}

static void assert_told(pair p, const char *words)
{
    char reply[512] = "";
    assert_true(recv(p.client, reply, sizeof reply - 1, MSG_WAITALL) > 0);
    assert_true(strstr(reply, "HTTP/1.1 408") == reply && strstr(reply, words));
}

/* The second at which a client is cut off that moves so much each second, or 0 if it is not. */
static int endures(connections *all, pair p, bool uploads, size_t bytes)
{
    for (int second = 0; second < 100; second++) {
        move(uploads ? p.client : p.server, uploads ? p.server : p.client, bytes);
        if (!uploads)
            move(p.client, p.server, 1); /* which carries the acknowledgement */
        connections_patrol(all, AT(second));
        if (is_cut_off(p))
            return second;
    }
    return 0;
}

static void headers_have_ten_seconds_however_they_drip(void **state)
{
    connections all;
    connections_init(&all, 9, false, count_call);
    pair fresh = connect_to(*state, &all, PHASE_HEAD), kept = connect_to(*state, &all, PHASE_IDLE);
    assert_int_equal(endures(&all, fresh, true, 8000), 10);
    assert_told(fresh, "limit of 10 seconds");
    connections_patrol(&all, AT(0));
    assert_false(is_cut_off(kept));
    assert_int_equal(endures(&all, kept, true, 1), 10);
    hang_up(fresh);
    hang_up(kept);
    assert_int_equal(all.count, 0);
}

static void half_a_request_line_before_any_patrol_is_not_idleness(void **state)
{
    connections all;
    connections_init(&all, 9, false, count_call);
    pair quiet = connect_to(*state, &all, PHASE_IDLE), begun = connect_to(*state, &all, PHASE_IDLE);
    move(quiet.client, quiet.server, 100);
    move(quiet.server, quiet.client, 100);
    move(begun.server, begun.client, 100);
    poll(NULL, 0, 30); /* the kernel's clock may tick only every 10 ms */
    move(begun.client, begun.server, 5);
    connections_patrol(&all, AT(0));
    connections_patrol(&all, AT(10));
    assert_true(is_cut_off(begun) && !is_cut_off(quiet));
    assert_told(begun, "limit of 10 seconds");
    hang_up(quiet);
    hang_up(begun);
}

static void transfers_must_keep_up(void **state)
{
    const struct {
        phase phase;
        size_t bytes;
        int cut_off_at, times_kept_up;
    } cases[] = {{PHASE_UPLOAD, 1000, 30, 0},
                 {PHASE_UPLOAD, 1100, 0, 0},
                 {PHASE_DOWNLOAD, 1000, 30, 0},
                 {PHASE_DOWNLOAD, 1100, 0, 3},
                 {PHASE_WORK, 1, 0, 0}};
    connections all;
    connections_init(&all, 9, false, count_call);
    for (size_t i = 0; i < TD_COUNT_OF(cases); i++) {
        bool uploads = cases[i].phase == PHASE_UPLOAD;
        pair p = connect_to(*state, &all, cases[i].phase);
        calls = 0;
        assert_int_equal(endures(&all, p, uploads, cases[i].bytes), cases[i].cut_off_at);
        assert_int_equal(calls, cases[i].times_kept_up);
        if (uploads && cases[i].cut_off_at)
            assert_told(p, "1024 bytes a second over 30 seconds");
        hang_up(p);
    }
}

static void a_fast_start_earns_no_credit(void **state)
{
    connections all;
    connections_init(&all, 9, false, count_call);
    pair p = connect_to(*state, &all, PHASE_UPLOAD);
    connections_patrol(&all, AT(0));
    for (int i = 0; i < 64; i++)
        move(p.client, p.server, 16 << 10);
    assert_int_equal(endures(&all, p, true, 1), 30);
    hang_up(p);
}

static void an_abandoned_upload_is_not_waited_for(void **state)
{
    connections all;
    connections_init(&all, 9, false, count_call);
    pair p = connect_to(*state, &all, PHASE_UPLOAD);
    connections_patrol(&all, AT(0));
    shutdown(p.client, SHUT_WR);
    assert_int_equal(recv(p.server, &(char){0}, 1, 0), 0);
    connections_patrol(&all, AT(1));
    assert_int_equal(all.count, 0);
    hang_up(p);
}

static void idle_connections_make_way(void **state)
{
    td_ctx *cx = *state;
    connections all;
    connections_init(&all, 3, false, count_call);
    pair p[6];
    for (int i = 0; i < 4; i++)
        p[i] = connect_to(cx, &all, i == 1 || i == 2 ? PHASE_IDLE : PHASE_WORK);
    assert_true(connections_admit(cx, &all) && is_cut_off(p[1]) && !is_cut_off(p[2]));
    for (int i = 4; i < 6; i++)
        p[i] = connect_to(cx, &all, PHASE_UPLOAD);
    assert_false(connections_admit(cx, &all));
    assert_error(cx, TD_OVERLOADED, "limit of 3 connections");
    for (int i = 0; i < 6; i++) {
        assert_int_equal(is_cut_off(p[i]), i == 1 || i == 2);
        hang_up(p[i]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CONTEXT_TEST(headers_have_ten_seconds_however_they_drip),
        CONTEXT_TEST(half_a_request_line_before_any_patrol_is_not_idleness),
        CONTEXT_TEST(transfers_must_keep_up),
        CONTEXT_TEST(a_fast_start_earns_no_credit),
        CONTEXT_TEST(an_abandoned_upload_is_not_waited_for),
        CONTEXT_TEST(idle_connections_make_way),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
