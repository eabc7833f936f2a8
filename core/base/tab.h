/* Tabs: how much of a heap each piece of work holds, and so how much is going to come free.
 *
 * What a thread allocates and frees goes on the tab that it has open. All else is settled: nothing
 * that is under way will give it back. */
#ifndef TD_BASE_TAB_H
#define TD_BASE_TAB_H

#include "core/base/heap.h"

/* Start one as {heap}. It belongs to one thread at a time. */
typedef struct td_tab {
    td_heap *heap;
    int64_t bytes; /* below 0 if the work has freed more than it took */
    size_t wanted; /* what `bytes` would be if its last refused allocation had been granted */
} td_tab;

/* Makes `tab`, or none, the calling thread's. Returns the one before, to be opened again after. */
td_tab *td_tab_open(td_tab *tab);
/* Settles all but at most `keep` bytes. End every tab with a `keep` of 0. */
void td_tab_settle(td_tab *tab, size_t keep);

size_t td_heap_settled(const td_heap *heap);
/* What a block of that size takes of the budget. */
size_t td_heap_cost(size_t size);

/* From now on a full heap still grants small blocks, outside any tab and for the first
 * TD_LARGE_BLOCK bytes of each. That is enough to answer, to refuse, and to delete. */
void td_heap_allow_overdraft(td_heap *heap);

#endif
