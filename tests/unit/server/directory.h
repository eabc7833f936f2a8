/* A temporary directory. */
#ifndef TESTS_DIRECTORY_H
#define TESTS_DIRECTORY_H

#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>

#include "tests/unit/support/fixture.h"

typedef struct directory {
    char path[32];
} directory;

static inline directory directory_new(void)
{
    directory d = {"/tmp/tensord-test-XXXXXX"};
    assert_non_null(mkdtemp(d.path));
    return d;
}

static inline int remove_entry(const char *path, const struct stat *status, int type,
                               struct FTW *at)
{
    (void)status, (void)type, (void)at;
    return remove(path);
}

static inline void directory_remove(const directory *d)
{
    assert_int_equal(nftw(d->path, remove_entry, 8, FTW_DEPTH | FTW_PHYS), 0);
}

#endif
