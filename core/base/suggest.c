/* Edit distance, with a swap of neighbours as one edit and case ignored. An ending that is added
 * or left off counts as two at most. */
#include "core/base/suggest.h"

#include <ctype.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "core/base/arith.h"

enum {
    LONGEST = 64,
    SHORTEST_STEM = 3
};

static int differ(char a, char b)
{
    return tolower((unsigned char)a) != tolower((unsigned char)b);
}

static int edit_distance(const char *a, int m, const char *b, int n)
{
    int rows[3][LONGEST + 1] = {{0}};
    for (int i = 0; i <= m; i++) {
        int *row = rows[i % 3], *above = rows[(i + 2) % 3], *two_above = rows[(i + 1) % 3];
        for (int j = 0; j <= n; j++) {
            int64_t best = i + j;
            if (i && j)
                best = td_min(td_min(above[j], row[j - 1]) + 1,
                              above[j - 1] + differ(a[i - 1], b[j - 1]));
            if (i > 1 && j > 1 && !differ(a[i - 1], b[j - 2]) && !differ(a[i - 2], b[j - 1]))
                best = td_min(best, two_above[j - 2] + 1);
            row[j] = (int)best;
        }
    }
    return rows[m % 3][n];
}

/* A third of the letters may be wrong, or half of them left out, as in "f32" for "float32". */
static bool is_near(const char *a, int m, const char *b, int n, int distance)
{
    bool abridged = distance == abs(m - n) && !differ(a[0], b[0]);
    return distance <= (abridged ? (td_max(m, n) + 1) / 2 : td_max(td_max(m, n) / 3, 1));
}

void td_suggest(void *suggestion, const char *known)
{
    td_suggestion *s = suggestion;
    int m = (int)strnlen(s->unknown, LONGEST + 1), n = (int)strnlen(known, LONGEST + 1);
    if (m > LONGEST || n > LONGEST)
        return;
    int distance = edit_distance(s->unknown, m, known, n);
    if (td_min(m, n) >= SHORTEST_STEM && !strncasecmp(s->unknown, known, (size_t)td_min(m, n)))
        distance = (int)td_min(distance, 2);
    else if (!is_near(s->unknown, m, known, n, distance))
        return;
    if (s->text[0] && distance >= s->distance)
        return;
    s->distance = distance;
    snprintf(s->text, sizeof s->text, "; did you mean \"%s\"?", known);
}
