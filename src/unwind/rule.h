/* How to get from a frame to its caller's, in one word. Signal-safe. */
#pragma once

#include "src/base/util.h"

enum rule_kind {
    RULE_MISSING, /* not learnt yet */
    RULE_FROM_SP, /* the frame's base is the stack pointer plus an offset */
    RULE_FROM_FP, /* ... the frame pointer plus an offset */
    RULE_SIGNAL,  /* the trampoline that a signal handler returns to */
    RULE_ROOT,    /* there is no caller */
    RULE_FIBER,   /* the same, for a return address that no call precedes */
    RULE_COMPLEX, /* only libunwind can follow it */
    RULE_NONE,    /* the code has no unwind information */
};

/* From the top: the base's offset in bytes (28 bits, signed), how many words below the base the
 * return address and the frame pointer are saved (10 bits each; 0 for a frame pointer that was left
 * alone), and the kind (4 bits). The low 12 bits are zero, for the cache to use. */
typedef uint64_t unwind_rule;

enum { RULE_MAX_OFFSET = (1 << 27) - 1, RULE_MAX_WORDS = (1 << 10) - 1 };

static inline unwind_rule make_rule(enum rule_kind kind, int64_t base_offset, uint64_t return_words,
                                    uint64_t fp_words)
{
    return (uint64_t)base_offset << 36 | return_words << 26 | fp_words << 16 | (uint64_t)kind << 12;
}

static inline unwind_rule plain_rule(enum rule_kind kind)
{
    return make_rule(kind, 0, 0, 0);
}

static inline enum rule_kind rule_kind_of(unwind_rule rule)
{
    return (enum rule_kind)(rule >> 12 & 15);
}

static inline uintptr_t rule_base_offset(unwind_rule rule)
{
    return (uintptr_t)((int64_t)rule >> 36);
}

static inline uintptr_t rule_return_bytes(unwind_rule rule)
{
    return (rule >> 26 & RULE_MAX_WORDS) * sizeof(uintptr_t);
}

static inline uintptr_t rule_fp_bytes(unwind_rule rule)
{
    return (rule >> 16 & RULE_MAX_WORDS) * sizeof(uintptr_t);
}
