/* HTTP on a loop that the test turns, for orders of events that a client cannot arrange. */
#include <string.h>
#include <unistd.h>

#include "server/http/http.h"
#include "server/http/socket.h"
#include "tests/unit/server/rig.h"
#include "tests/unit/support/fixture.h"

static int connect_to(const listener *l)
{
    struct sockaddr_in address;
    socklen_t size = sizeof address;
    int fd = socket(AF_INET, SOCK_STREAM, 0);
    assert_int_equal(getsockname(l->fd, (struct sockaddr *)&address, &size), 0);
    assert_int_equal(connect(fd, (struct sockaddr *)&address, size), 0);
    return fd;
}

static void ask(int fd, const char *text)
{
    assert_int_equal(write(fd, text, strlen(text)), strlen(text));
}

/* A listing of jobs would be parked, and libmicrohttpd aborts if it is stopped meanwhile. */
static void a_request_at_the_last_moment_is_not_begun(void **state)
{
    td_ctx *cx = *state;
    rig r;
    listener l;
    assert_true(rig_init(cx, &r, (config){.host = "127.0.0.1"}, (store_limits){1, {9, 9}}));
    assert_true(socket_listen(cx, &r.config, &l));
    http *h = http_start(cx, &r.loop, &r.service, l.fd);
    int client = connect_to(&l);
    char answer[1024];
    ask(client, "GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n");
    while (recv(client, answer, sizeof answer, MSG_DONTWAIT) <= 0)
        uv_run(&r.loop, UV_RUN_NOWAIT);
    while (http_is_busy(h))
        uv_run(&r.loop, UV_RUN_NOWAIT);

    ask(client, "GET /v1/jobs HTTP/1.1\r\nHost: localhost\r\n\r\n");
    http_stop(h);
    assert_int_equal(r.scheduler.away, 0);

    assert_true(rig_fini(&r));
    http_free(h);
    close(client);
}

int main(void)
{
    const struct CMUnitTest tests[] = {CONTEXT_TEST(a_request_at_the_last_moment_is_not_begun)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
