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
    uintptr_t link; /* 0 unless the frame was interrupted, since a call overwrites it */
    uintptr_t fp2;
};

static inline struct unwind_cursor cursor_from_context(const ucontext_t *context)
{
    const struct unwind_cursor cursor = {
        arch_context_register(context, ARCH_PC), arch_context_register(context, ARCH_SP),
        arch_context_register(context, ARCH_FP),
        ARCH_HAS_LINK ? arch_context_register(context, ARCH_LINK) : 0,
        ARCH_HAS_FP2 ? arch_context_register(context, ARCH_FP2) : 0};
    return cursor;
}

/* All the registers of a frame, which only libunwind needs. */
struct registers {
    uintptr_t value[ARCH_REGISTERS];
    uint64_t known; /* a bit for each */
};

static inline void registers_set(struct registers *registers, int number, uintptr_t value)
{
    registers->value[number] = value;
    registers->known |= UINT64_C(1) << number;
}

/* Leaves only the registers of a cursor known. */
static inline void registers_from_cursor(struct registers *registers,
                                         const struct unwind_cursor *cursor)
{
    registers->known = 0;
    registers_set(registers, ARCH_PC, cursor->pc);
    registers_set(registers, ARCH_SP, cursor->sp);
    registers_set(registers, ARCH_FP, cursor->fp);
    if (ARCH_HAS_LINK && cursor->link != 0)
        registers_set(registers, ARCH_LINK, cursor->link);
    if (ARCH_HAS_FP2)
        registers_set(registers, ARCH_FP2, cursor->fp2);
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
    uint32_t sure_depth;          /* the frames after these rest on a guessed frame pointer; or 0 */
    uintptr_t frames[MAX_FRAMES]; /* the pc of each, leaf first */
};

/* A guess stands only if it has led on to the root. */
static inline enum unwind_stop stack_settle(struct stack *stack, enum unwind_stop stop)
{
    if (stop == UNWIND_UNLEARNT || stop == UNWIND_COMPLEX || stack->sure_depth == 0)
        return stop;
    if (stop != UNWIND_ROOT && stop != UNWIND_TOO_DEEP) {
        stack->depth = stack->sure_depth;
        stop = UNWIND_NO_RULE;
    }
    stack->sure_depth = 0;
    return stop;
}

/* Appends the frame at `cursor` and its callers to `stack`, and leaves `cursor` at the last if
 * the walk can go on from there. */
enum unwind_stop pmcsdk_unwind(struct rule_cache *rules, struct stack_view *view,
                               struct unwind_cursor *cursor, struct stack *stack);

/* Reads one word through the view. */
bool pmcsdk_stack_view_read(struct stack_view *view, uintptr_t address, uintptr_t *word);

/* Reads a register of the thread that a signal interrupted, from the mcontext_t at `context`. */
bool pmcsdk_stack_view_register(struct stack_view *view, uintptr_t context, int number,
                                uintptr_t *value);

/* Moves `cursor` to its caller by one rule. If that needs a word outside the view, it returns
 * false and leaves the cursor meaningless. */
bool pmcsdk_unwind_step(unwind_rule rule, struct stack_view *view, struct unwind_cursor *cursor);
