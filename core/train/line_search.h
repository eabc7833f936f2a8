/* A search along a line for a step that meets the strong Wolfe conditions (Nocedal and Wright,
 * Numerical Optimization, section 3.5). */
#ifndef TD_TRAIN_LINE_SEARCH_H
#define TD_TRAIN_LINE_SEARCH_H

#include <stdbool.h>

typedef struct td_probe {
    double length; /* of the step */
    double loss, slope;
} td_probe;

typedef struct td_line {
    /* Moves to `at->length`, and fills in the rest, which need not be finite. False ends it all. */
    bool (*probe)(void *arg, td_probe *at);
    void *arg;
    td_probe start; /* at length 0, with a negative slope */
    double noise;   /* losses that differ by no more than this are told apart by slope alone */
} td_line;

/* Tries a length of 1 first. True if the latest probe is a step to take. */
bool td_line_search(const td_line *line);

#endif
