/* The fast path of PMC_SCOPE. Nothing here is API: include <pmcsdk/pmcsdk.h>.
 *
 * Each thread has a call tree that only it writes. Entering a known child and leaving it again
 * take no lock, no atomic read-modify-write and no call, once the node is busy enough to have been
 * lent a histogram. Everything else goes to the library, and so does every scope if the library's
 * layout is not the one that this header describes. */
#ifndef PMCSDK_SCOPE_INLINE_H
#define PMCSDK_SCOPE_INLINE_H

#include <pmcsdk/scope.h>
#include <pmcsdk/ticks.h>

#ifdef __cplusplus
extern "C" {
#endif

enum {
    /* Changes whenever the structs below do. It is also the `state` of an open scope, so it is a
     * number that a stack is unlikely to hold by chance: C lets `goto` skip the entry and still
     * run the exit. */
    PMCSDK_INLINE_LAYOUT = 0x5c09e002,
    /* The `state` of one that has its `end_ticks`, and is left to the library to count. */
    PMCSDK_INLINE_ENDED = PMCSDK_INLINE_LAYOUT + 0x10000,
    /* The same, when all that kept it from the inline path was that its node has no such bucket. */
    PMCSDK_INLINE_NEEDS_BUCKET = PMCSDK_INLINE_ENDED + 0x10000,
    /* The latency histogram has a row of 16 equal buckets for each power of two. */
    PMCSDK_INLINE_ROW_BITS = 4,
    PMCSDK_INLINE_ROW_BUCKETS = 1 << PMCSDK_INLINE_ROW_BITS,
    PMCSDK_INLINE_ROWS = 64
};

/* i386 would align it to 4 bytes, and a reader could then see it torn. */
typedef uint64_t pmcsdk_inline_word __attribute__((aligned(8)));

/* Where a call's block is on the stack. It lets the library notice that longjmp has left it. */
struct pmcsdk_inline_place {
    const struct pmcsdk_scope *scope;
    const void *frame;
    const void *return_address;
};

struct pmcsdk_inline_histogram {
    /* The last call's bucket, which is one short until the next call ends. Where speculative store
     * bypass is disabled, a store whose address depends on the clock holds up the next reading. */
    pmcsdk_inline_word *owed_bucket;
    pmcsdk_inline_word *rows[PMCSDK_INLINE_ROWS]; /* null until first needed */
};

/* One path of scopes on one thread. Times are of finished calls. */
struct pmcsdk_inline_node {
    uint32_t name;
    uint16_t child_mask, child_count;
    struct pmcsdk_inline_node **children; /* hashed by name; no slot is null */
    struct pmcsdk_inline_node *parent;
    struct pmcsdk_inline_place place;
    pmcsdk_inline_word total_ticks;
    pmcsdk_inline_word self_ticks;
    pmcsdk_inline_word max_ticks; /* the library zeroes it as it reads it */
    pmcsdk_inline_word calls;
    struct pmcsdk_inline_histogram *histogram; /* one with no rows, unless it has been lent one */
};

/* The library reads the thread's CPU clock at the first boundary after the deadline. A call that
 * begins and ends between two readings needs nothing more from it. */
struct pmcsdk_inline_tree {
    struct pmcsdk_inline_node *current;
    uint64_t clock_ticks; /* the last reading */
    pmcsdk_inline_word deadline_ticks;
    uint64_t boundary_ticks; /* the last entry or exit */
    pmcsdk_inline_word
        inner_ticks;      /* a running sum, which grows during a call by its children's time */
    uint32_t has_changes; /* since the library last read the tree */
};

/* Without atomic words of 64 bits, only the library can count a call. */
#ifdef PMCSDK_NO_WIDE_ATOMICS_
#define PMCSDK_COUNTS_INLINE_ 0
#else
#define PMCSDK_COUNTS_INLINE_ 1
#endif

/* The library's layout while it runs, and 0 while it is stopped. */
PMCSDK_API extern uint32_t pmcsdk_inline_gate;

/* Never null: a thread that has no tree yet shares an empty one, where every lookup fails. */
PMCSDK_API extern __thread struct pmcsdk_inline_tree *pmcsdk_inline_this_tree
    __attribute__((tls_model("initial-exec")));

/* A compiler may keep the address of a thread's variable throughout a function. A fiber or a
 * coroutine that has changed threads meanwhile would then write another thread's tree. */
#ifdef PMCSDK_READ_OWN_
PMCSDK_INLINE struct pmcsdk_inline_tree *pmcsdk_inline_own_tree(void)
{
    struct pmcsdk_inline_tree *tree;

    PMCSDK_READ_OWN_(tree, pmcsdk_inline_this_tree);
    return tree;
}
#else
static __attribute__((noinline, unused)) struct pmcsdk_inline_tree *pmcsdk_inline_own_tree(void)
{
    __asm__ volatile(""); /* or two calls could be taken for one */
    return pmcsdk_inline_this_tree;
}
#endif

PMCSDK_API void pmcsdk_inline_enter_slowly(struct pmcsdk_scope *scope, const char *name,
                                           uint32_t *name_cache, const void *frame,
                                           const void *return_address);

/* The library reads while the owner writes, so words must not tear. */
#define PMCSDK_LOAD_(word) __atomic_load_n(&(word), __ATOMIC_RELAXED)
#define PMCSDK_STORE_(word, value) __atomic_store_n(&(word), value, __ATOMIC_RELAXED)
#define PMCSDK_ADD_(word, amount) PMCSDK_STORE_(word, PMCSDK_LOAD_(word) + (amount))
#define PMCSDK_LIKELY_(condition) __builtin_expect(!!(condition), 1)
#ifdef __cplusplus
#define PMCSDK_CAST_(type, value) static_cast<type>(value)
#else
#define PMCSDK_CAST_(type, value) ((type)(value))
#endif

/* The exponent of a double and the top of its mantissa are a row and a bucket, and cost less than
 * finding the top bit does on some CPUs. They are those of ticks + 1, so that zero has a bucket. */
PMCSDK_INLINE uint64_t pmcsdk_inline_bucket(uint64_t ticks)
{
    const double real = PMCSDK_CAST_(double, PMCSDK_CAST_(int64_t, ticks + 1));
    uint64_t bits;

    __builtin_memcpy(&bits, &real, sizeof bits);
    return ((bits >> (52 - PMCSDK_INLINE_ROW_BITS)) + PMCSDK_INLINE_ROW_BUCKETS) %
           (UINT64_C(1) * PMCSDK_INLINE_ROWS * PMCSDK_INLINE_ROW_BUCKETS);
}

PMCSDK_INLINE void pmcsdk_inline_open(struct pmcsdk_inline_tree *tree,
                                      struct pmcsdk_inline_node *node, struct pmcsdk_scope *scope,
                                      uint64_t now)
{
    scope->state = PMCSDK_INLINE_LAYOUT;
    scope->in.node = node;
    scope->start_ticks = now;
    scope->inner_ticks = PMCSDK_LOAD_(tree->inner_ticks);
    tree->boundary_ticks = now;
    /* A sample on this thread that sees the node must see its place too. */
    __atomic_signal_fence(__ATOMIC_RELEASE);
    PMCSDK_STORE_(tree->current, node);
}

PMCSDK_INLINE void pmcsdk_inline_owe(struct pmcsdk_inline_histogram *histogram,
                                     pmcsdk_inline_word *bucket)
{
    pmcsdk_inline_word *const owed = PMCSDK_LOAD_(histogram->owed_bucket);

    PMCSDK_STORE_(histogram->owed_bucket, bucket);
    /* Pairs with the library's reading, which must not see one call as both paid and owed. */
    __atomic_store_n(owed, PMCSDK_LOAD_(*owed) + 1, __ATOMIC_RELEASE);
}

/* Counts a finished call, whose bucket has been counted already. */
PMCSDK_INLINE void pmcsdk_inline_count(struct pmcsdk_inline_tree *tree,
                                       struct pmcsdk_inline_node *node, uint64_t ticks,
                                       uint64_t self_ticks)
{
    PMCSDK_ADD_(node->total_ticks, ticks);
    PMCSDK_ADD_(node->self_ticks, self_ticks);
    if (!PMCSDK_LIKELY_(ticks <= PMCSDK_LOAD_(node->max_ticks)))
        PMCSDK_STORE_(node->max_ticks, ticks);
    /* Both pair with the library's reading of the tree. */
    __atomic_store_n(&node->calls, PMCSDK_LOAD_(node->calls) + 1, __ATOMIC_RELEASE);
    __atomic_store_n(&tree->has_changes, 1, __ATOMIC_RELEASE);
}

/* Moves the tree's running sum past a call of `ticks`, and returns the call's own part of them. */
PMCSDK_INLINE uint64_t pmcsdk_inline_self_ticks(struct pmcsdk_inline_tree *tree,
                                                const struct pmcsdk_scope *scope, uint64_t ticks)
{
    const uint64_t before = tree->inner_ticks;

    tree->inner_ticks = scope->inner_ticks + ticks;
    return tree->inner_ticks - before;
}

PMCSDK_INLINE void pmcsdk_inline_close(struct pmcsdk_inline_tree *tree,
                                       const struct pmcsdk_inline_node *node,
                                       struct pmcsdk_scope *scope, uint64_t now)
{
    tree->boundary_ticks = now;
    PMCSDK_STORE_(tree->current, node->parent);
    PMCSDK_STORE_(scope->state, 0);
}

PMCSDK_INLINE void pmcsdk_inline_enter(struct pmcsdk_scope *scope, const char *name,
                                       uint32_t *name_cache)
{
    const uint32_t gate = PMCSDK_LOAD_(pmcsdk_inline_gate);
    if (PMCSDK_COUNTS_INLINE_ && gate == PMCSDK_INLINE_LAYOUT) {
        struct pmcsdk_inline_tree *const tree = pmcsdk_inline_own_tree();
        const struct pmcsdk_inline_node *const parent = PMCSDK_LOAD_(tree->current);
        const uint32_t id = PMCSDK_LOAD_(*name_cache);
        const uint32_t slot = id & parent->child_mask;
        /* A scope in a signal handler may grow the table here; an old mask fits a new table. */
        __atomic_signal_fence(__ATOMIC_ACQUIRE);
        struct pmcsdk_inline_node *const node = parent->children[slot];
        const uint64_t now = pmcsdk_inline_ticks();
        if (PMCSDK_LIKELY_(node->name == id && now < PMCSDK_LOAD_(tree->deadline_ticks))) {
            node->place.scope = scope;
            PMCSDK_STORE_(node->place.frame, __builtin_dwarf_cfa());
            node->place.return_address = __builtin_return_address(0);
            pmcsdk_inline_open(tree, node, scope, now);
            return;
        }
    } else if (PMCSDK_LIKELY_(gate == 0)) {
        scope->state = 0;
        return;
    }
    pmcsdk_inline_enter_slowly(scope, name, name_cache, __builtin_dwarf_cfa(),
                               __builtin_return_address(0));
}

PMCSDK_INLINE void pmcsdk_inline_leave(struct pmcsdk_scope *scope)
{
    if (PMCSDK_COUNTS_INLINE_ && scope->state == PMCSDK_INLINE_LAYOUT) {
        struct pmcsdk_inline_tree *const tree = pmcsdk_inline_own_tree();
        struct pmcsdk_inline_node *const node = scope->in.node;
        const uint64_t now = pmcsdk_inline_ticks(), start = scope->start_ticks;
        if (PMCSDK_LIKELY_(PMCSDK_LOAD_(tree->current) == node && start >= tree->clock_ticks &&
                           now >= start && now < PMCSDK_LOAD_(tree->deadline_ticks))) {
            const uint64_t ticks = now - start, bucket = pmcsdk_inline_bucket(ticks);
            struct pmcsdk_inline_histogram *const histogram = node->histogram;
            pmcsdk_inline_word *const row = histogram->rows[bucket / PMCSDK_INLINE_ROW_BUCKETS];
            if (PMCSDK_LIKELY_(row)) {
                pmcsdk_inline_owe(histogram, &row[bucket % PMCSDK_INLINE_ROW_BUCKETS]);
                pmcsdk_inline_count(tree, node, ticks,
                                    pmcsdk_inline_self_ticks(tree, scope, ticks));
                pmcsdk_inline_close(tree, node, scope, now);
                return;
            }
            scope->state = PMCSDK_INLINE_NEEDS_BUCKET;
        } else {
            scope->state = PMCSDK_INLINE_ENDED;
        }
        scope->end_ticks = now;
    } else if (PMCSDK_LIKELY_(scope->state == 0)) {
        return;
    }
    pmcsdk_scope_leave(scope);
}

#ifdef __cplusplus
}
#endif

#endif
