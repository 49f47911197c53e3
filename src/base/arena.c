#include "src/base/arena.h"

#include <string.h>
#include <sys/mman.h>

struct arena_chunk {
    struct arena_chunk *next;
    size_t bytes;
};

static size_t all_mapped_bytes;

size_t pmcsdk_arenas_bytes(void)
{
    return LOAD(all_mapped_bytes, RELAXED);
}

bool pmcsdk_budget_take(struct budget *budget, size_t bytes, unsigned eighths)
{
    if (budget == NULL)
        return true;
    const size_t allowed = LOAD(budget->limit_bytes, RELAXED) / 8 * eighths;
    size_t used = LOAD(budget->used_bytes, RELAXED);
    do {
        if (used + bytes > allowed)
            return false;
    } while (!COMPARE_AND_SWAP(budget->used_bytes, &used, used + bytes));
    return true;
}

void pmcsdk_budget_return(struct budget *budget, size_t bytes)
{
    if (budget != NULL)
        FETCH_SUB(budget->used_bytes, bytes, RELAXED);
}

/* Chunks grow with the arena, so that it makes few system calls and wastes a bounded share. */
static void *alloc_in_new_chunk(struct arena *arena, size_t bytes)
{
    const size_t usual = arena->step_bytes != 0
                             ? arena->step_bytes
                             : min_u64(max_u64(arena->mapped_bytes / 4, 16 * KIB), MIB);
    const size_t size =
        round_up(max_u64(bytes + sizeof(struct arena_chunk), usual), MIN_PAGE_BYTES);

    if (!pmcsdk_budget_take(arena->budget, size, arena->eighths))
        return NULL;
    struct arena_chunk *chunk =
        mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (chunk == MAP_FAILED) {
        pmcsdk_budget_return(arena->budget, size);
        return NULL;
    }
    *chunk = (struct arena_chunk){arena->chunks, size};
    arena->chunks = chunk;
    arena->mapped_bytes += size;
    FETCH_ADD(all_mapped_bytes, size, RELAXED);

    char *rest = (char *)(chunk + 1) + bytes, *end = (char *)chunk + size;
    if (end - rest > arena->end - arena->next) {
        arena->next = rest;
        arena->end = end;
    }
    return chunk + 1;
}

void *pmcsdk_arena_alloc(struct arena *arena, size_t bytes)
{
    void *memory = NULL;

    if (bytes < SIZE_MAX / 2) {
        bytes = round_up(max_u64(bytes, 1), 8);
        if (bytes <= (size_t)(arena->end - arena->next)) {
            memory = arena->next;
            arena->next += bytes;
        } else {
            memory = alloc_in_new_chunk(arena, bytes);
        }
    }
    arena->failed |= memory == NULL;
    return memory;
}

void pmcsdk_arena_seed(struct arena *arena, void *memory, size_t bytes)
{
    arena->next = memory;
    arena->end = arena->next + bytes;
}

char *pmcsdk_arena_text(struct arena *arena, const char *text, size_t length)
{
    char *copy = pmcsdk_arena_alloc(arena, length + 1);
    return copy != NULL ? memcpy(copy, text, length) : NULL;
}

void pmcsdk_arena_clear(struct arena *arena)
{
    for (struct arena_chunk *chunk = arena->chunks, *next; chunk != NULL; chunk = next) {
        next = chunk->next;
        munmap(chunk, chunk->bytes);
    }
    if (arena->mapped_bytes != 0)
        FETCH_SUB(all_mapped_bytes, arena->mapped_bytes, RELAXED);
    pmcsdk_budget_return(arena->budget, arena->mapped_bytes);
    *arena = (struct arena){
        .budget = arena->budget, .eighths = arena->eighths, .step_bytes = arena->step_bytes};
}
