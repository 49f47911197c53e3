#include "src/unwind/walk.h"

#include "src/arch/arch.h"

typedef uintptr_t __attribute__((may_alias, aligned(1))) any_word;

static bool shows(const struct stack_view *view, uintptr_t address)
{
    const uintptr_t offset = address - view->start;
    return offset < view->bytes && view->bytes - offset >= sizeof(uintptr_t);
}

READS_HOST_MEMORY bool pmcsdk_stack_view_read(struct stack_view *view, uintptr_t address,
                                              uintptr_t *word)
{
    if (!shows(view, address) && view->move != NULL)
        view->move(view, address);
    if (!shows(view, address))
        return false;
    *word = *(const any_word *)(address + view->shift);
    return true;
}

bool pmcsdk_unwind_step(unwind_rule rule, struct stack_view *view, struct unwind_cursor *cursor)
{
    struct unwind_cursor caller = *cursor;

    if (rule_kind_of(rule) == RULE_SIGNAL) {
        if (!pmcsdk_stack_view_read(view, cursor->sp + arch_context_offset(ARCH_FP), &caller.fp) ||
            !pmcsdk_stack_view_read(view, cursor->sp + arch_context_offset(ARCH_SP), &caller.sp) ||
            !pmcsdk_stack_view_read(view, cursor->sp + arch_context_offset(ARCH_PC), &caller.pc))
            return false;
    } else {
        caller.sp =
            (rule_kind_of(rule) == RULE_FROM_SP ? cursor->sp : cursor->fp) + rule_base_offset(rule);
        if (caller.sp <= cursor->sp ||
            (rule_fp_bytes(rule) != 0 &&
             !pmcsdk_stack_view_read(view, caller.sp - rule_fp_bytes(rule), &caller.fp)) ||
            !pmcsdk_stack_view_read(view, caller.sp - rule_return_bytes(rule), &caller.pc))
            return false;
        caller.pc--;
    }
    *cursor = caller;
    return true;
}

/* Takes ordinary frames for as long as they lie within the view, all in registers, and returns the
 * rule of the first that does not. That frame is already in `stack`. */
READS_HOST_MEMORY static unwind_rule run(struct rule_cache *rules, const struct stack_view *view,
                                         struct unwind_cursor *cursor, struct stack *stack)
{
    const uint64_t generation = rule_cache_generation(rules);
    const uintptr_t start = view->start, end = view->start + view->bytes, shift = view->shift;
    uintptr_t pc = cursor->pc, sp = cursor->sp, fp = cursor->fp;
    uint32_t depth = stack->depth;
    unwind_rule rule;

    for (;;) {
        stack->frames[depth++] = pc;
        rule = rule_cache_find(rules, pc, generation);

        /* Each frame waits for the one before, so the choice is a branch that the CPU can guess. */
        uintptr_t from = sp;
        if (UNLIKELY(rule_kind_of(rule) != RULE_FROM_SP)) {
            if (rule_kind_of(rule) != RULE_FROM_FP)
                break;
            from = fp;
        }
        const uintptr_t base = from + rule_base_offset(rule), fp_at = base - rule_fp_bytes(rule);
        const uintptr_t return_at = base - rule_return_bytes(rule);
        if (UNLIKELY(depth == MAX_FRAMES || base <= sp || base > end ||
                     return_at - start >= end - start || fp_at - start > end - start))
            break;
        if (fp_at != base)
            fp = *(const any_word *)(fp_at + shift);
        pc = *(const any_word *)(return_at + shift) - 1;
        sp = base;
    }
    *cursor = (struct unwind_cursor){pc, sp, fp};
    stack->depth = depth;
    return rule;
}

enum unwind_stop pmcsdk_unwind(struct rule_cache *rules, struct stack_view *view,
                               struct unwind_cursor *cursor, struct stack *stack)
{
    while (stack->depth < MAX_FRAMES) {
        const unwind_rule rule = run(rules, view, cursor, stack);
        const enum rule_kind kind = rule_kind_of(rule);

        if (cursor->pc == UINTPTR_MAX && stack->depth > 1) {
            stack->depth--; /* a return address of 0 is how many runtimes end a stack */
            return UNWIND_ROOT;
        }
        /* These are returned to but were never called, so the byte before is another function's. */
        if ((kind == RULE_SIGNAL || kind == RULE_FIBER) && stack->depth > 1)
            stack->frames[stack->depth - 1]++;

        switch (kind) {
        case RULE_ROOT:
        case RULE_FIBER:
            return UNWIND_ROOT;
        case RULE_MISSING:
            return UNWIND_UNLEARNT;
        case RULE_COMPLEX:
            return UNWIND_COMPLEX;
        case RULE_FROM_SP:
        case RULE_FROM_FP:
        case RULE_SIGNAL:
            if (stack->depth < MAX_FRAMES && !pmcsdk_unwind_step(rule, view, cursor))
                return UNWIND_LEFT_STACK;
            break;
        default:
            return UNWIND_NO_RULE;
        }
    }
    return UNWIND_TOO_DEEP;
}
