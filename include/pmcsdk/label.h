/* Labels: run-time strings that tag a thread's samples and slow calls.
 *
 *     PMC_LABEL("tenant", name);   lasts to the end of the block
 *
 * Both strings are copied, up to 63 and 255 bytes. An inner label hides an outer one of the same
 * key, and a null or empty value only hides it. A label is safe on any thread at any time, and
 * costs one load while the profiler is stopped. */
#ifndef PMCSDK_LABEL_H
#define PMCSDK_LABEL_H

#include <pmcsdk/scope.h>

#define PMC_LABEL(key, value) PMCSDK_LABEL(key, value)

#ifdef __cplusplus
extern "C" {
#endif

/* One label while it is on: 32 bytes whose contents are private. */
struct pmcsdk_label {
    uint64_t state __attribute__((aligned(8)));
    uint64_t reserved[3];
};

#ifndef PMCSDK_DISABLE

/* The same as PMC_LABEL, for other languages and for regions that are not blocks. Leaving a label
 * also ends those that were entered after it. */
PMCSDK_API void pmcsdk_label_enter(struct pmcsdk_label *label, const char *key, const char *value);
PMCSDK_API void pmcsdk_label_leave(struct pmcsdk_label *label);

#define PMCSDK_LABEL(key, value) PMCSDK_LABEL_EXPAND_(key, value, __COUNTER__)

/* The rest is not API. */
#define PMCSDK_LABEL_EXPAND_(key, value, n) PMCSDK_LABEL_DECLARE_(key, value, n)
#define PMCSDK_LABEL_DECLARE_(key, value, n)                                                       \
    struct pmcsdk_label pmcsdk_label_##n __attribute__((cleanup(pmcsdk_inline_unlabel)));          \
    pmcsdk_inline_label(&pmcsdk_label_##n, key, value)

PMCSDK_API void pmcsdk_inline_label_slowly(struct pmcsdk_label *label, const char *key,
                                           const char *value, const void *frame,
                                           const void *return_address);

PMCSDK_INLINE void pmcsdk_inline_label(struct pmcsdk_label *label, const char *key,
                                       const char *value)
{
    label->state = 0;
    if (PMCSDK_LOAD_(pmcsdk_inline_gate) != 0)
        pmcsdk_inline_label_slowly(label, key, value, __builtin_dwarf_cfa(),
                                   __builtin_return_address(0));
}

PMCSDK_INLINE void pmcsdk_inline_unlabel(struct pmcsdk_label *label)
{
    if (label->state != 0)
        pmcsdk_label_leave(label);
}

#else

PMCSDK_INLINE void pmcsdk_label_enter(struct pmcsdk_label *label, const char *key,
                                      const char *value)
{
    (void)label;
    (void)key;
    (void)value;
}

PMCSDK_INLINE void pmcsdk_label_leave(struct pmcsdk_label *label)
{
    (void)label;
}

/* The arguments are checked and count as used, but are not evaluated. */
#define PMCSDK_LABEL(key, value) (1 ? (void)0 : ((void)(key), (void)(value)))

#endif

#ifdef __cplusplus
}
#endif

#endif
