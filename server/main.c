/* tensord: holds named tensors and graphs, and computes ops and gradients on them over HTTP. */
#include <fcntl.h>
#include <unistd.h>

#include "server/daemon.h"

enum {
    EXIT_CANNOT_START = 1,
    EXIT_USAGE = 2
};

/* A closed standard stream's number would go to the next socket or data file, and the log with it.
 */
static void fill_standard_streams(void)
{
    int fd;
    do
        fd = open("/dev/null", O_RDWR);
    while (fd >= 0 && fd <= STDERR_FILENO);
    if (fd >= 0)
        close(fd);
}

static int run(td_ctx *cx, const config *c)
{
    fill_standard_streams();
    log_open(c->log_level, c->log_json);
    bool served = daemon_run(cx, c);
    log_close();
    if (!served)
        fprintf(stderr, "tensord: %s\n", cx->error.message);
    return served ? 0 : EXIT_CANNOT_START;
}

int main(int argc, char **argv)
{
    td_ctx cx = {0};
    config c;
    if (!config_read(&cx, &c, argc, argv)) {
        fprintf(stderr, "tensord: %s\nSee tensord --help.\n", cx.error.message);
        return EXIT_USAGE;
    }
    if (c.help) {
        config_print_help(stdout);
    } else if (c.version) {
        puts("tensord " TD_VERSION);
    } else {
        return run(&cx, &c);
    }
    return 0;
}
