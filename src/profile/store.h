/* The distinct stacks collected so far, within the memory cap. Not thread-safe.
 *
 * Past the cap a sample loses its frames first, and then its thread and scope, but never its
 * weight. */
#pragma once

#include "src/base/table.h"
#include "src/capture/sample.h"
#include "src/modules/address_map.h"

/* In the tables, indices into `locations` follow this, leaf first. */
struct stack_key {
    struct thread_name thread;
    uint32_t scope_path;
};

struct stack_totals {
    uint64_t samples;
    int64_t weight_ns; /* a remainder may be negative, and cancel another */
};

struct store {
    struct arena detail;    /* may fill five eighths of the cap */
    struct arena essential; /* may fill all of it */
    struct table locations; /* struct location */
    struct table stacks;    /* struct stack_key, then its frames -> struct stack_totals */
    struct table frameless; /* struct stack_key -> struct stack_totals */
    struct stack_totals rest;
};

/* Empties a store that is in use or all zeros. */
void pmcsdk_store_reset(struct store *store, struct budget *budget);

/* `depth` is at most MAX_FRAMES + 1. */
void pmcsdk_store_add(struct store *store, struct stack_key key, const struct location *frames,
                      size_t depth, struct stack_totals amount);
