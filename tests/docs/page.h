/* What the writers of the generated pages share. */
#ifndef TESTS_DOCS_PAGE_H
#define TESTS_DOCS_PAGE_H

#include <stdbool.h>
#include <stdio.h>
#include <string.h>

/* Copies standard input up to and including the marker's line, and says so if there is none. */
static inline bool copy_head(const char *marker)
{
    for (char line[1024]; fgets(line, sizeof line, stdin);) {
        fputs(line, stdout);
        if (strcmp(line, marker) == 0)
            return true;
    }
    fprintf(stderr, "the page lacks the line %s", marker);
    return false;
}

#endif
