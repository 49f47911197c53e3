/* The sets of labels that samples have had, within a quarter of the memory cap. Not thread-safe.
 *
 * Each key has a limit of its own, so the endless ids of requests do not crowd out the tenants. */
#pragma once

#include "src/base/table.h"
#include "src/profile/label_list.h"

struct label_store {
    struct table keys;   /* -> how many values it has */
    struct table values; /* a key's index, and then the text */
    struct table sets;   /* as pmcsdk_label_list_write() makes them */
    size_t bytes;        /* of these, and of the stacks that exist only for their labels */
};

/* Its keys and sets go in `essential`, which has the budget. */
struct label_store pmcsdk_label_store_in(struct arena *essential, struct arena *detail);

bool pmcsdk_label_store_has_room(const struct label_store *store);

/* Each returns the index of a set plus one, or 0. This one makes keys and values that are past the
 * limits "[other]"; it fails if the set is new and there is no room. */
uint32_t pmcsdk_label_store_add(struct label_store *store, const struct label_list *list);

/* Makes every value "[other]". */
uint32_t pmcsdk_label_store_add_folded(struct label_store *store, const struct label_list *list);
