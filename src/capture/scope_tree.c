#include "src/capture/scope_tree.h"

#include "src/kern_iface/clock.h"

#include <errno.h>
#include <sys/auxv.h>

enum { RESERVE_BYTES = 4 * 1024 };

bool pmcsdk_labels_were_left_out;

static shared_u64 newest_generation = 1;
static shared_u64 newest_start_ticks;
static uint32_t counted_every;

void pmcsdk_scope_trees_open(uint32_t counters_every)
{
    STORE(counted_every, counters_every, RELAXED);
    STORE(pmcsdk_inline_gate, counters_every != 0 ? SCOPE_NEEDS_LIBRARY : PMCSDK_INLINE_LAYOUT,
          RELEASE);
}

void pmcsdk_scope_trees_close(void)
{
    STORE(pmcsdk_inline_gate, 0, RELAXED);
}

uint32_t pmcsdk_scope_counters_every(void)
{
    return LOAD(counted_every, RELAXED);
}

/* ---- Memory ---- */

void pmcsdk_scope_tree_init(struct scope_tree *tree, struct stack_bounds *bounds,
                            struct thread_counters *counters, struct budget *budget, void *memory)
{
    tree->root.shared.children = pmcsdk_no_children;
    tree->shared.current = &tree->root.shared;
    tree->bounds = bounds;
    tree->counters = counters;
    tree->first_memory = memory;
    tree->arena.budget = budget;
    /* Each of a thousand threads leaves part of its last step unused. */
    tree->arena.step_bytes = getauxval(AT_PAGESZ);
    pmcsdk_arena_seed(&tree->arena, memory, FIRST_SCOPES_BYTES - RESERVE_BYTES);
}

size_t pmcsdk_scope_tree_free(struct scope_tree *tree)
{
    const size_t written_bytes = tree->arena.chunks != NULL || tree->reserve_used_bytes != 0
                                     ? FIRST_SCOPES_BYTES
                                     : (size_t)(tree->arena.next - tree->first_memory);

    pmcsdk_arena_clear(&tree->arena);
    return written_bytes;
}

static void *take_from_reserve(struct scope_tree *tree, size_t bytes)
{
    const size_t used_bytes = tree->reserve_used_bytes + round_up(bytes, 8);

    if (used_bytes > RESERVE_BYTES)
        return NULL;
    tree->reserve_used_bytes = used_bytes;
    return tree->first_memory + FIRST_SCOPES_BYTES - used_bytes;
}

void *pmcsdk_scope_memory(struct scope_tree *tree, size_t bytes, bool is_vital)
{
    const int host_errno = errno;
    struct own_work work;

    pmcsdk_own_work_begin(tree->counters, &work);
    tree->arena.eighths = is_vital ? VITAL_EIGHTHS : DETAIL_EIGHTHS;
    volatile char *memory = pmcsdk_arena_alloc(&tree->arena, bytes);
    if (memory == NULL && is_vital)
        memory = take_from_reserve(tree, bytes);
    if (memory != NULL)
        memory[0] = memory[bytes / 2] = memory[bytes - 1] = 0;
    pmcsdk_own_work_end(tree->counters, &work);
    errno = host_errno;
    return (void *)memory;
}

struct thread_labels *pmcsdk_scope_tree_labels(struct scope_tree *tree)
{
    if (tree->labels == NULL) /* pairs with a sample's load */
        STORE(tree->labels, pmcsdk_scope_memory(tree, sizeof *tree->labels, true), RELEASE);
    return tree->labels;
}

/* ---- Generations ---- */

void pmcsdk_scope_trees_reset(void)
{
    STORE(newest_start_ticks, pmcsdk_steady_ticks(), RELAXED);
    FETCH_ADD(newest_generation, 1, SEQ_CST);
}

void pmcsdk_scope_tree_notify(struct scope_tree *tree)
{
    STORE(tree->shared.deadline_ticks, 0,
          SEQ_CST); /* pairs with the end of a reading of the clock */
}

uint64_t pmcsdk_scope_generation(void)
{
    return LOAD(newest_generation, SEQ_CST);
}

void pmcsdk_scope_tree_join(struct scope_tree *tree, uint64_t generation)
{
    tree->generation_start_ticks =
        min_u64(LOAD(newest_start_ticks, RELAXED), pmcsdk_steady_ticks());
    tree->joined_ticks = pmcsdk_inline_ticks();
    STORE(tree->generation, generation, RELEASE); /* pairs with the load below */
}

bool pmcsdk_scope_tree_is_current(const struct scope_tree *tree)
{
    return LOAD(tree->generation, ACQUIRE) == pmcsdk_scope_generation();
}
