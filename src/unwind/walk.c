#include "src/unwind/walk.h"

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

bool pmcsdk_stack_view_register(struct stack_view *view, uintptr_t context, int number,
                                uintptr_t *value)
{
    const uintptr_t address = context + arch_context_offset(number);
    uintptr_t status = 0;

    if (!pmcsdk_stack_view_read(view, address, value) ||
        (ARCH_MODES > 1 && number == ARCH_PC &&
         !pmcsdk_stack_view_read(view, address + sizeof *value, &status)))
        return false;
    *value |= ARCH_MODE_IN(status);
    return true;
}

static bool step_out_of_signal(uintptr_t context, struct stack_view *view,
                               struct unwind_cursor *caller)
{
    return pmcsdk_stack_view_register(view, context, ARCH_FP, &caller->fp) &&
           (!ARCH_HAS_FP2 || pmcsdk_stack_view_register(view, context, ARCH_FP2, &caller->fp2)) &&
           pmcsdk_stack_view_register(view, context, ARCH_SP, &caller->sp) &&
           (!ARCH_HAS_LINK ||
            pmcsdk_stack_view_register(view, context, ARCH_LINK, &caller->link)) &&
           pmcsdk_stack_view_register(view, context, ARCH_PC, &caller->pc);
}

/* Replaces the cursor's stack pointer by the frame's base. */
static bool find_base(unwind_rule rule, struct stack_view *view, struct unwind_cursor *cursor)
{
    const enum rule_kind kind = rule_kind_of(rule);
    const uintptr_t sp = cursor->sp;

    cursor->sp = (kind == RULE_FROM_SP    ? sp
                  : kind == RULE_FROM_FP2 ? cursor->fp2
                                          : cursor->fp) +
                 rule_offset(rule);
    if (kind == RULE_VIA_FP && (!pmcsdk_stack_view_read(view, cursor->sp, &cursor->sp) ||
                                !pmcsdk_stack_view_read(view, cursor->fp, &cursor->fp)))
        return false;
    /* An empty frame has its return address in the link register, or in its caller's frame. */
    return cursor->sp > sp || (cursor->sp == sp && (cursor->link != 0 || ARCH_LINKAGE_BYTES != 0));
}

static bool step_out_of_call(unwind_rule rule, struct stack_view *view,
                             struct unwind_cursor *cursor)
{
    if (!find_base(rule, view, cursor))
        return false;
    const uintptr_t slot = cursor->sp + ARCH_LINKAGE_BYTES - rule_return_bytes(rule);
    uintptr_t return_address = cursor->link;

    if ((rule_fp_bytes(rule) != 0 &&
         !pmcsdk_stack_view_read(view, slot - rule_fp_bytes(rule), &cursor->fp)) ||
        (rule_fp2_bytes(rule) != 0 &&
         !pmcsdk_stack_view_read(view, slot - rule_fp2_bytes(rule), &cursor->fp2)) ||
        (rule_return_bytes(rule) != 0 ? !pmcsdk_stack_view_read(view, slot, &return_address)
                                      : return_address == 0))
        return false;
    cursor->pc = arch_call_address(return_address);
    cursor->link = 0;
    return true;
}

bool pmcsdk_unwind_step(unwind_rule rule, struct stack_view *view, struct unwind_cursor *cursor)
{
    const uintptr_t pc = cursor->pc, sp = cursor->sp;
    const bool found = rule_kind_of(rule) == RULE_SIGNAL
                           ? step_out_of_signal(sp + rule_offset(rule), view, cursor)
                           : step_out_of_call(rule, view, cursor);

    return found && (cursor->sp != sp || cursor->pc != pc);
}

/* Returns `value`. If the guess is right, the CPU goes on with that and does not wait for the load
 * of the value, and so works on many frames at once. */
static inline uintptr_t guided_by(uintptr_t guess, uintptr_t value)
{
    uintptr_t copy = guess;

    __asm__("" : "+r"(copy)); /* or the compiler would know that the two results are the same */
    if (UNLIKELY(guess != value)) {
        __asm__ volatile(""); /* a branch, and not a conditional move */
        return value;
    }
    return copy;
}

/* Of that kind; and without a link register, with the return address where a call pushes it. */
static inline bool is_usual(unwind_rule rule, enum rule_kind kind)
{
    const unwind_rule one_word = ARCH_HAS_LINK ? 0 : UINT64_C(1) << RULE_RETURN_SHIFT;

    return (rule & (RULE_KIND_BITS | one_word * RULE_MAX_RETURN_WORDS)) ==
           (plain_rule(kind) | one_word);
}

/* Takes ordinary frames for as long as they lie within the view, all in registers, and returns the
 * rule of the first that does not. That frame is already in `stack`. Not inlined, so that its
 * own frame is gone before a slow step goes deeper on the handler's small stack. */
READS_HOST_MEMORY __attribute__((noinline)) static unwind_rule run(struct rule_cache *rules,
                                                                   const struct stack_view *view,
                                                                   struct unwind_cursor *cursor,
                                                                   struct stack *stack)
{
    const uint64_t generation = rule_cache_generation(rules);
    const uintptr_t start = view->start, end = view->start + view->bytes, shift = view->shift;
    uintptr_t pc = cursor->pc, sp = cursor->sp, *frame = stack->frames + stack->depth;
    unwind_rule rule;

    for (;;) {
        *frame++ = pc;
        rule = rule_cache_find(rules, pc, generation);

        /* Each frame waits for the one before, so the choice is a branch that the CPU can guess. */
        uintptr_t from = sp;
        if (UNLIKELY(!is_usual(rule, RULE_FROM_SP))) {
            if (!is_usual(rule, RULE_FROM_FP))
                break;
            from = cursor->fp;
        }
        const uintptr_t base = from + rule_offset(rule), top = base + ARCH_LINKAGE_BYTES;
        const uintptr_t return_at = top - (ARCH_HAS_LINK ? rule_return_bytes(rule) : sizeof pc);
        const uintptr_t fp_at = return_at - rule_fp_bytes(rule);
        const uintptr_t fp2_at = return_at - rule_fp2_bytes(rule);
        if (UNLIKELY(frame == stack->frames + MAX_FRAMES) || UNLIKELY(base <= sp) ||
            UNLIKELY(top > end) || UNLIKELY(fp_at - start >= end - start) ||
            (ARCH_HAS_LINK && UNLIKELY(return_at >= top)) ||
            (ARCH_HAS_FP2 && UNLIKELY(fp2_at - start >= end - start)))
            break;
        if (fp_at != return_at)
            cursor->fp = *(const any_word *)(fp_at + shift);
        if (fp2_at != return_at)
            cursor->fp2 = *(const any_word *)(fp2_at + shift);
        /* What the last walk left here is often the same caller. */
        pc = guided_by(*frame, arch_call_address(*(const any_word *)(return_at + shift)));
        sp = base;
        if (ARCH_HAS_LINK)
            cursor->link = 0;
    }
    cursor->pc = pc;
    cursor->sp = sp;
    stack->depth = (uint32_t)(frame - stack->frames);
    return rule;
}

/* Generated code has no tables, nor have some of its runtime's own routines. */
static bool step_by_frame_pointer(const struct rule_cache *rules, struct stack_view *view,
                                  struct unwind_cursor *cursor, struct stack *stack)
{
    const struct frame_layout record = {RULE_FROM_FP, 2 * sizeof(uintptr_t), 1, 2, 0};

    if (!ARCH_HAS_FRAME_RECORDS || !LOAD(rules->has_generated_code, RELAXED))
        return false;
    stack->sure_depth = stack->sure_depth != 0 ? stack->sure_depth : stack->depth;
    return cursor->fp >= cursor->sp && pmcsdk_unwind_step(make_rule(record), view, cursor) &&
           cursor->pc >= MIN_PAGE_BYTES && cursor->pc != (uintptr_t)-ARCH_CALL_BYTES;
}

static inline enum unwind_stop walk(struct rule_cache *rules, struct stack_view *view,
                                    struct unwind_cursor *cursor, struct stack *stack)
{
    while (stack->depth < MAX_FRAMES) {
        const unwind_rule rule = run(rules, view, cursor, stack);
        const enum rule_kind kind = rule_kind_of(rule);

        if (cursor->pc == (uintptr_t)-ARCH_CALL_BYTES && stack->depth > 1) {
            stack->depth--; /* a return address of 0 is how many runtimes end a stack */
            return UNWIND_ROOT;
        }
        /* These are returned to but were never called, so the byte before is another function's. */
        if ((kind == RULE_SIGNAL || kind == RULE_FIBER) && stack->depth > 1)
            stack->frames[stack->depth - 1] += ARCH_CALL_BYTES;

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
        case RULE_FROM_FP2:
        case RULE_VIA_FP:
        case RULE_SIGNAL:
            if (stack->depth < MAX_FRAMES && !pmcsdk_unwind_step(rule, view, cursor))
                return UNWIND_LEFT_STACK;
            break;
        default:
            if (stack->depth < MAX_FRAMES && !step_by_frame_pointer(rules, view, cursor, stack))
                return UNWIND_NO_RULE;
        }
    }
    return UNWIND_TOO_DEEP;
}

enum unwind_stop pmcsdk_unwind(struct rule_cache *rules, struct stack_view *view,
                               struct unwind_cursor *cursor, struct stack *stack)
{
    if (stack->sure_depth > stack->depth)
        stack->sure_depth = 0;
    return stack_settle(stack, walk(rules, view, cursor, stack));
}
