/* Memory that comes straight from the kernel and goes back all at once.
 *
 * The library keeps out of the host's allocator: that may hold a lock that we must not wait for,
 * and what we collect should neither fragment the host's heap nor show in its statistics. */
#pragma once

#include "src/base/util.h"

/* A cap that several arenas share. Thread-safe. */
struct budget {
    size_t used_bytes;
    size_t limit_bytes;
};

/* Charges `bytes`, unless the budget would then be more than so many eighths full. Signal-safe. */
bool pmcsdk_budget_take(struct budget *budget, size_t bytes, unsigned eighths);
void pmcsdk_budget_return(struct budget *budget, size_t bytes);

struct arena_chunk;

/* All zeros is an empty arena with no cap. Not thread-safe. */
struct arena {
    struct arena_chunk *chunks;
    char *next;
    char *end;
    size_t mapped_bytes;
    struct budget *budget; /* NULL: no cap */
    unsigned eighths;      /* grows only while the budget is less full than this */
    size_t step_bytes;     /* how much it maps at a time; 0: more as it grows */
    bool failed;           /* some allocation has failed */
};

/* Zeroed, 8-byte-aligned memory, or NULL. Signal-safe, though it may set errno. */
void *pmcsdk_arena_alloc(struct arena *arena, size_t bytes);

#define ARENA_NEW(arena, type, count) ((type *)pmcsdk_arena_alloc(arena, sizeof(type) * (count)))

/* Lets an empty arena use zeroed memory that the caller owns before it maps any. */
void pmcsdk_arena_seed(struct arena *arena, void *memory, size_t bytes);

/* A terminated copy of `length` bytes, or NULL. */
char *pmcsdk_arena_text(struct arena *arena, const char *text, size_t length);

/* Frees everything. The arena keeps its budget and can be used again. */
void pmcsdk_arena_clear(struct arena *arena);

/* What all arenas have mapped. */
size_t pmcsdk_arenas_bytes(void);
