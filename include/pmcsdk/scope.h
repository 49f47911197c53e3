/* Scopes: named regions that get exact call counts, times and latency percentiles.
 *
 *     PMC_SCOPE("parse");   a literal name; lasts to the end of the block
 *     PMC_SCOPE();          named after the enclosing function
 *
 * A scope is safe on any thread at any time, and costs one load while the profiler is stopped. */
#ifndef PMCSDK_SCOPE_H
#define PMCSDK_SCOPE_H

#include <stdint.h>

#define PMCSDK_API __attribute__((visibility("default")))
#define PMCSDK_INLINE static inline __attribute__((always_inline, unused))

#define PMC_SCOPE(name) PMCSDK_SCOPE(name)

#ifdef __cplusplus
extern "C" {
#endif

struct pmcsdk_inline_node;

/* One open call of a scope: 64 bytes whose contents are private. */
struct pmcsdk_scope {
    uint64_t state __attribute__((aligned(8)));
    union {
        struct pmcsdk_inline_node *node;
        uint64_t padding;
    } in;
    uint64_t start_ticks;
    uint64_t inner_ticks;
    uint64_t end_ticks;
    uint64_t reserved[3];
};

#ifndef PMCSDK_DISABLE

/* The same as PMC_SCOPE, for other languages and for regions that are not blocks. `name` is copied.
 * `name_cache` is NULL, or a word that starts as zero and is only ever used with this name; it
 * saves looking the name up on each call. Leave a scope on the thread that entered it. */
PMCSDK_API void pmcsdk_scope_enter(struct pmcsdk_scope *scope, const char *name,
                                   uint32_t *name_cache);
PMCSDK_API void pmcsdk_scope_leave(struct pmcsdk_scope *scope);

#define PMCSDK_SCOPE(name) PMCSDK_SCOPE_EXPAND_("" name, __COUNTER__)
#define PMCSDK_SCOPE_EXPAND_(name, n) PMCSDK_SCOPE_DECLARE_(name, n)
#define PMCSDK_SCOPE_DECLARE_(name, n)                                                             \
    static uint32_t pmcsdk_name_##n;                                                               \
    struct pmcsdk_scope pmcsdk_scope_##n __attribute__((cleanup(pmcsdk_inline_leave)));            \
    pmcsdk_inline_enter(&pmcsdk_scope_##n, sizeof(name) > 1 ? (name) : __builtin_FUNCTION(),       \
                        &pmcsdk_name_##n)

#else

PMCSDK_INLINE void pmcsdk_scope_enter(struct pmcsdk_scope *scope, const char *name,
                                      const uint32_t *name_cache)
{
    (void)scope;
    (void)name;
    (void)name_cache;
}

PMCSDK_INLINE void pmcsdk_scope_leave(struct pmcsdk_scope *scope)
{
    (void)scope;
}

#define PMCSDK_SCOPE(name) ((void)sizeof("" name))

#endif

#ifdef __cplusplus
}
#endif

#ifndef PMCSDK_DISABLE
#include <pmcsdk/scope_inline.h>
#endif

#endif
