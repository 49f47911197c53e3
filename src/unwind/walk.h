/* The unwinder: registers and a bounded view of a stack in; addresses and a reason out.
 * Signal-safe, and has no state of its own. */
#pragma once

#include "src/arch/arch.h"
#include "src/unwind/rule_cache.h"

enum { MAX_FRAMES = 256 };

enum unwind_stop {
    UNWIND_ROOT,       /* the stack is whole */
    UNWIND_TOO_DEEP,   /* it has more than MAX_FRAMES */
    UNWIND_NO_RULE,    /* it runs through code without unwind information */
    UNWIND_LEFT_STACK, /* a rule led backwards, or outside the view */
    UNWIND_UNLEARNT,   /* the walk can go on once the cache has the page of cursor->pc */
    UNWIND_COMPLEX,    /* libunwind must take the next step */
};

/* `pc` is within the instruction that the frame is at: for a caller, inside its call. */
struct unwind_cursor {
    uintptr_t pc, sp, fp;
};

/* All the registers of a frame, which only libunwind needs. */
struct registers {
    uintptr_t value[ARCH_REGISTERS];
    uint64_t known; /* a bit for each */
};

/* Leaves only the three registers of a cursor known. */
static inline void registers_from_cursor(struct registers *registers,
                                         const struct unwind_cursor *cursor)
{
    registers->value[ARCH_PC] = cursor->pc;
    registers->value[ARCH_SP] = cursor->sp;
    registers->value[ARCH_FP] = cursor->fp;
    registers->known = 1U << ARCH_PC | 1U << ARCH_SP | 1U << ARCH_FP;
}

/* The `bytes` from `start` can be read at their address plus `shift`. */
struct stack_view {
    uintptr_t start;
    uintptr_t bytes;
    uintptr_t shift;
    /* Moves the view to where `address` is, if it can; may be NULL. */
    void (*move)(struct stack_view *view, uintptr_t address);
};

struct stack {
    uint32_t depth;
    uintptr_t frames[MAX_FRAMES]; /* the pc of each, leaf first */
};

/* Appends the frame at `cursor` and its callers to `stack`, and leaves `cursor` at the last. */
enum unwind_stop pmcsdk_unwind(struct rule_cache *rules, struct stack_view *view,
                               struct unwind_cursor *cursor, struct stack *stack);

/* Reads one word through the view. */
bool pmcsdk_stack_view_read(struct stack_view *view, uintptr_t address, uintptr_t *word);

/* Moves `cursor` to its caller by one rule; false if that needs a word outside the view. */
bool pmcsdk_unwind_step(unwind_rule rule, struct stack_view *view, struct unwind_cursor *cursor);
