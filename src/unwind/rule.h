/* How to get from a frame to its caller's, in one word. Signal-safe. */
#pragma once

#include "src/arch/arch.h"

enum rule_kind {
    RULE_MISSING, /* not learnt yet */
    RULE_FROM_SP, /* the frame's base is the stack pointer plus an offset */
    RULE_FROM_FP, /* ... the frame pointer plus an offset */
    RULE_SIGNAL,  /* a signal's trampoline; an mcontext_t is at the stack pointer plus the offset */
    RULE_FROM_FP2, /* the base is the second frame pointer plus an offset */
    RULE_VIA_FP,   /* it is kept at the frame pointer plus an offset, as in i386's main() */
    RULE_ROOT,     /* there is no caller */
    RULE_FIBER,    /* the same, for a return address that no call precedes */
    RULE_COMPLEX,  /* only libunwind can follow it */
    RULE_NONE,     /* the code has no unwind information */
};

/* From the top:
 *
 *   24 bits  the offset, signed, in units of 4 bytes
 *   19 bits  how many words below the frame's top the return address is; 0: in the link register
 *    5 bits  how many words below that the frame pointer is saved; 0: it was left alone. A CPU with
 *            two has 4 bits for each, and fewer for the return address
 *    4 bits  the kind
 *   12 bits  zero, for the cache to use
 *
 * A frame's top is its base plus ARCH_LINKAGE_BYTES. */
typedef uint64_t unwind_rule;

enum {
    RULE_MAX_OFFSET = (1 << 25) - 4,
    RULE_KIND_BITS = 15 << 12,
    RULE_RETURN_SHIFT = ARCH_HAS_FP2 ? 24 : 21,
    RULE_MAX_RETURN_WORDS = (1 << (40 - RULE_RETURN_SHIFT)) - 1,
    RULE_MAX_FP_WORDS = ARCH_HAS_FP2 ? 15 : 31,
};

/* A rule taken apart. Each `_words` counts down from the frame's top: 0 if the register was left
 * alone, and negative if it is anywhere else. */
struct frame_layout {
    enum rule_kind kind;
    int64_t offset, return_words, fp_words, fp2_words;
};

static inline unwind_rule plain_rule(enum rule_kind kind)
{
    return (uint64_t)kind << 12;
}

/* RULE_COMPLEX if it does not fit. */
static inline unwind_rule make_rule(struct frame_layout layout)
{
    const int64_t saved[] = {layout.fp_words, layout.fp2_words};
    unwind_rule rule = (uint64_t)(layout.offset / 4) * (UINT64_C(1) << 40) |
                       (uint64_t)layout.return_words * (UINT64_C(1) << RULE_RETURN_SHIFT);
    bool fits = layout.offset % 4 == 0 && layout.offset >= -RULE_MAX_OFFSET &&
                layout.offset <= RULE_MAX_OFFSET && layout.return_words <= RULE_MAX_RETURN_WORDS &&
                layout.return_words >= (ARCH_HAS_LINK || layout.kind == RULE_SIGNAL ? 0 : 1);

    for (int i = 0; i <= ARCH_HAS_FP2; i++) {
        const int64_t further = saved[i] - layout.return_words;

        fits &= saved[i] == 0 || (further >= 1 && further <= RULE_MAX_FP_WORDS);
        rule |= saved[i] != 0 ? (uint64_t)further * (UINT64_C(1) << (16 + 4 * i)) : 0;
    }
    return fits ? rule | plain_rule(layout.kind) : plain_rule(RULE_COMPLEX);
}

static inline enum rule_kind rule_kind_of(unwind_rule rule)
{
    return (enum rule_kind)((rule & RULE_KIND_BITS) >> 12);
}

static inline uintptr_t rule_offset(unwind_rule rule)
{
    return (uintptr_t)((int64_t)rule >> 40) * 4;
}

static inline uintptr_t rule_return_bytes(unwind_rule rule)
{
    return (uintptr_t)(rule >> RULE_RETURN_SHIFT & RULE_MAX_RETURN_WORDS) * sizeof(uintptr_t);
}

/* These two are from where the return address is, or from the top if it is not saved. */
static inline uintptr_t rule_fp_bytes(unwind_rule rule)
{
    return (uintptr_t)(rule >> 16 & RULE_MAX_FP_WORDS) * sizeof(uintptr_t);
}

static inline uintptr_t rule_fp2_bytes(unwind_rule rule)
{
    return ARCH_HAS_FP2 ? rule_fp_bytes(rule >> 4) : 0;
}

/* Whether the base is a register plus the offset. */
static inline bool rule_is_ordinary(unwind_rule rule)
{
    const enum rule_kind kind = rule_kind_of(rule);
    return kind == RULE_FROM_SP || kind == RULE_FROM_FP || kind == RULE_FROM_FP2;
}

static inline int rule_base_register(enum rule_kind kind)
{
    if (kind == RULE_FROM_FP2)
        return ARCH_FP2;
    return kind == RULE_FROM_SP ? ARCH_SP : ARCH_FP;
}
