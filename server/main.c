/* tensord: holds named tensors and graphs, and computes ops and gradients on them over HTTP. */
#include "server/daemon.h"

enum {
    EXIT_CANNOT_START = 1,
    EXIT_USAGE = 2
};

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
    } else if (!daemon_run(&cx, &c)) {
        fprintf(stderr, "tensord: %s\n", cx.error.message);
        return EXIT_CANNOT_START;
    }
    return 0;
}
