/* A search cannot just take the first return address that leads to a root. The unwritten part of a
 * frame still holds the frames of earlier calls, and their chain joins the true one further up. So
 * it begins above the locals, where the prologue tells their size, and holds each return address
 * against the call before it. */
#include "src/unwind/stopped.h"

#include "src/arch/calls.h"
#include "src/base/which_libc.h"
#include "src/kern_iface/clock.h"
#include "src/unwind/learn.h"

enum {
    NEAR_BYTES = 16 * sizeof(uintptr_t), /* saved registers, and arguments on the stack */
    SEARCH_BYTES = 32 * KIB,
    LINK_SEARCH_BYTES = 512,
    LONGEST_FUNCTION_BYTES = 64 * KIB,
    MAX_TRIES = 24,
};

struct walker {
    struct rule_cache *rules;
    struct stack_view *view;
    struct search_memos *memos;
    bool is_pinned;    /* otherwise it gives up with UNWIND_UNLEARNT where it must read code */
    unsigned searches; /* in progress; each tries whole walks, which may search in turn */
};

static enum unwind_stop walk(const struct walker *walker, struct unwind_cursor cursor,
                             struct stack *stack);

static unwind_rule rule_at(const struct walker *walker, uintptr_t pc)
{
    struct rule_cache *rules = walker->rules;

    if (walker->is_pinned &&
        rule_kind_of(rule_cache_find(rules, pc, rule_cache_generation(rules))) == RULE_MISSING)
        pmcsdk_learn_page(rules, pc);
    return rule_cache_find(rules, pc, rule_cache_generation(rules));
}

/* The register that the rule needs and the cursor lacks, or NULL. */
static uintptr_t *missing_register(unwind_rule rule, struct unwind_cursor *cursor)
{
    const enum rule_kind kind = rule_kind_of(rule);

    if ((kind == RULE_FROM_FP || kind == RULE_VIA_FP) && cursor->fp == 0)
        return &cursor->fp;
    if (kind == RULE_FROM_FP2 && cursor->fp2 == 0)
        return &cursor->fp2;
    return rule_is_ordinary(rule) && rule_return_bytes(rule) == 0 && cursor->link == 0
               ? &cursor->link
               : NULL;
}

/* ---- What the code says ---- */

static struct function function_at(uintptr_t address)
{
    struct loaded_reader module = {.placement = pmcsdk_address_map_at(address)};

    if (module.placement == NULL)
        return (struct function){0, 0};
    const struct eh_index index = loaded_eh_index(&module);
    if (LIBC_IS_MUSL && pmcsdk_eh_index_enclosing(&index, address) == 0)
        return (struct function){0, 0};
    const uint32_t rank = pmcsdk_eh_index_rank(&index, address);
    const uintptr_t start = rank != 0 ? pmcsdk_eh_index_start(&index, rank - 1) : 0;

    return (struct function){
        start, min_u64(pmcsdk_eh_index_start(&index, rank), start + LONGEST_FUNCTION_BYTES)};
}

static struct machine_code code_of(struct loaded_reader *module)
{
    return (struct machine_code){pmcsdk_loaded_read, module, 0, 0};
}

/* `pc` is as in a caller's cursor. *target is 0 for a call that does not say where it leads. */
static bool is_call(uintptr_t pc, uintptr_t *target)
{
    struct loaded_reader module = {.placement = pmcsdk_address_map_at(pc)};
    const struct machine_code code = code_of(&module);

    return module.placement != NULL && pmcsdk_arch_call_before(&code, pc + ARCH_CALL_BYTES, target);
}

enum verdict {
    NO_CALL,
    CALLS_ANOTHER, /* which may have ended in a jump to the callee */
    MAY_CALL_IT,
    CALLS_IT,
};

static enum verdict judge(uintptr_t caller, struct function callee)
{
    uintptr_t target = 0;

    if (!is_call(caller, &target))
        return NO_CALL;
    if (target == 0 || callee.start == 0)
        return MAY_CALL_IT;
    return target >= callee.start && target < callee.end ? CALLS_IT : CALLS_ANOTHER;
}

/* The size of a function's locals, if the instructions after its frame pointer is set tell it. */
static uintptr_t locals_bytes(const struct walker *walker, struct function function, uintptr_t pc)
{
    struct loaded_reader module = {.placement = pmcsdk_address_map_at(pc)};
    const struct machine_code code = code_of(&module);
    uintptr_t at = function.start;

    if (function.start == 0)
        return 0;
    while (at < pc && rule_kind_of(rule_at(walker, at)) == RULE_FROM_SP)
        at += ARCH_INSTRUCTION_BYTES;
    return pmcsdk_arch_locals_bytes(&code, at, pc);
}

/* ---- The frame pointer ---- */

static bool is_whole(enum unwind_stop stop)
{
    return stop == UNWIND_ROOT || stop == UNWIND_TOO_DEEP;
}

struct fp_search {
    struct function function;
    uintptr_t wanted; /* the true caller, once the chain of an earlier call has shown it; or 0 */
    bool in_doubt;    /* the true one may have been passed */
    unsigned tries;
};

/* The chain of an earlier call has, further up, a call of this function where its own should be. */
static uintptr_t true_caller_in(const struct stack *chain, struct function function)
{
    for (uint32_t i = 1; i < chain->depth; i++)
        if (judge(chain->frames[i], function) == CALLS_IT &&
            judge(chain->frames[i], function_at(chain->frames[i - 1])) == CALLS_ANOTHER)
            return chain->frames[i];
    return 0;
}

/* `is_near`: the place is where the prologue says. */
static bool is_caller(const struct walker *walker, struct fp_search *search,
                      struct unwind_cursor caller, bool is_near)
{
    struct stack chain;

    if (search->wanted != 0 && caller.pc != search->wanted)
        return false;
    const enum verdict verdict = judge(caller.pc, search->function);
    if (verdict == NO_CALL)
        return false;
    search->tries++;
    chain.depth = 0;
    const bool whole = is_whole(walk(walker, caller, &chain));
    search->wanted = true_caller_in(&chain, search->function);
    if (search->wanted != 0)
        return false;
    if (verdict == CALLS_IT ? whole || is_near
                            : whole && (is_near || (verdict == MAY_CALL_IT && !search->in_doubt)))
        return true;
    search->in_doubt |= whole || is_near || verdict != CALLS_ANOTHER;
    return false;
}

/* Takes one step, with `value` in the missing register. */
static bool step_with(const struct walker *walker, unwind_rule rule, struct unwind_cursor *cursor,
                      uintptr_t value)
{
    *missing_register(rule, cursor) = value;
    return pmcsdk_unwind_step(rule, walker->view, cursor);
}

static bool search_for_fp(const struct walker *walker, unwind_rule rule,
                          const struct unwind_cursor *cursor, struct search_memo *memo)
{
    struct fp_search search = {.function = function_at(cursor->pc)};
    const uintptr_t first =
        excess(locals_bytes(walker, search.function, cursor->pc), sizeof(uintptr_t));

    for (uintptr_t at = first, word; at < first + SEARCH_BYTES; at += sizeof(uintptr_t)) {
        struct unwind_cursor caller = *cursor;
        const bool is_near = at < first + NEAR_BYTES;

        if (search.tries == MAX_TRIES ||
            !pmcsdk_stack_view_read(walker->view, cursor->sp + at, &word))
            return false;
        if (step_with(walker, rule, &caller, cursor->sp + at) &&
            is_caller(walker, &search, caller, is_near)) {
            /* A frame that is not as the prologue says has another size the next time. */
            *memo = (struct search_memo){
                .key = is_near ? memo->key : 0, .found = at, .caller = caller.pc};
            return true;
        }
    }
    return false;
}

/* ---- The link register ---- */

/* The first return address on the stack, for a leaf whose own is `link`. 0 if there is none. */
static uintptr_t caller_of_caller(const struct walker *walker, unwind_rule rule,
                                  struct unwind_cursor cursor, uintptr_t link)
{
    if (!step_with(walker, rule, &cursor, link))
        return 0;
    rule = rule_at(walker, cursor.pc);
    /* Where a CPU has a link register, a frame pointer is most often at the foot of its frame. */
    if (missing_register(rule, &cursor) != NULL)
        *missing_register(rule, &cursor) = cursor.sp;
    return rule_is_ordinary(rule) && pmcsdk_unwind_step(rule, walker->view, &cursor) ? cursor.pc
                                                                                     : 0;
}

/* The leaf's caller has left no trace but its own return address. The call before that names it,
 * and it must have a call of the leaf from which the rules lead back to that address. */
static bool search_for_link(const struct walker *walker, unwind_rule rule,
                            const struct unwind_cursor *cursor, struct search_memo *memo)
{
    const struct function leaf = function_at(cursor->pc);
    uintptr_t word, target;

    for (uintptr_t at = 0;
         at < LINK_SEARCH_BYTES && pmcsdk_stack_view_read(walker->view, cursor->sp + at, &word);
         at += sizeof(uintptr_t)) {
        memo->caller = arch_call_address(word);
        if (!is_call(memo->caller, &target) || target == 0)
            continue;
        const struct function caller = function_at(target);

        for (memo->found = caller.start + ARCH_INSTRUCTION_BYTES;
             caller.start != 0 && memo->found <= caller.end; memo->found += ARCH_INSTRUCTION_BYTES)
            if (judge(arch_call_address(memo->found), leaf) == CALLS_IT &&
                caller_of_caller(walker, rule, *cursor, memo->found) == memo->caller)
                return true;
    }
    return false;
}

/* ---- The walk ---- */

static bool holds(const struct walker *walker, unwind_rule rule, struct unwind_cursor cursor,
                  const struct search_memo *memo)
{
    if (missing_register(rule, &cursor) == &cursor.link)
        return caller_of_caller(walker, rule, cursor, memo->found) == memo->caller;
    return step_with(walker, rule, &cursor, cursor.sp + memo->found) && cursor.pc == memo->caller;
}

/* Sets the register that is missing. */
static bool recover(const struct walker *walker, unwind_rule rule, struct unwind_cursor *cursor)
{
    uintptr_t *missing = missing_register(rule, cursor);
    const bool is_link = missing == &cursor->link;
    struct search_memo *ways = &walker->memos->slots[mix_bits(cursor->pc) % MEMO_SLOTS];
    struct search_memo memo = {.key =
                                   rule_memo_key(cursor->pc, rule_cache_generation(walker->rules))};
    bool is_found = false;

    for (int i = 0; i < MEMO_WAYS && !is_found; i++)
        if ((is_found = ways[i].key == memo.key && holds(walker, rule, *cursor, &ways[i])))
            memo = ways[i];
    if (!is_found && walker->is_pinned && walker->searches < 2) {
        const struct walker deeper = {walker->rules, walker->view, walker->memos, true,
                                      walker->searches + 1};

        is_found = (is_link ? search_for_link : search_for_fp)(&deeper, rule, cursor, &memo);
        if (is_found && memo.key != 0)
            ways[mix_bits(memo.caller) % MEMO_WAYS] = memo;
    }
    if (is_found)
        *missing = is_link ? memo.found : cursor->sp + memo.found;
    return is_found;
}

/* Roots, signal frames and complex frames are as in any other walk. */
static enum unwind_stop walk_on(const struct walker *walker, struct unwind_cursor cursor,
                                struct stack *stack)
{
    struct registers registers = {.known = 0};

    if (!walker->is_pinned)
        return pmcsdk_unwind(walker->rules, walker->view, &cursor, stack);
    registers_from_cursor(&registers, &cursor);
    return pmcsdk_unwind_slowly(walker->rules, walker->view, &registers, pmcsdk_steady_ticks(),
                                stack);
}

static enum unwind_stop walk(const struct walker *walker, struct unwind_cursor cursor,
                             struct stack *stack)
{
    while (stack->depth < MAX_FRAMES) {
        const unwind_rule rule = rule_at(walker, cursor.pc);

        if (!rule_is_ordinary(rule) && rule_kind_of(rule) != RULE_VIA_FP)
            return walk_on(walker, cursor, stack);
        stack->frames[stack->depth++] = cursor.pc;
        while (missing_register(rule, &cursor) != NULL)
            if (!recover(walker, rule, &cursor))
                return walker->is_pinned ? UNWIND_NO_RULE : UNWIND_UNLEARNT;
        if (!pmcsdk_unwind_step(rule, walker->view, &cursor))
            return UNWIND_LEFT_STACK;
    }
    return UNWIND_TOO_DEEP;
}

struct job {
    struct walker walker;
    struct unwind_cursor cursor;
    struct stack *stack;
    enum unwind_stop stop;
};

static void run(void *argument)
{
    struct job *job = argument;

    job->stack->depth = 0;
    job->stop = walk(&job->walker, job->cursor, job->stack);
}

enum unwind_stop pmcsdk_unwind_stopped(struct rule_cache *rules, struct stack_view *view,
                                       struct search_memos *memos, uintptr_t pc, uintptr_t sp,
                                       struct stack *stack)
{
    struct job job = {{rules, view, memos, false, 0}, {.pc = pc, .sp = sp}, stack, UNWIND_NO_RULE};

    run(&job);
    job.walker.is_pinned = job.stop == UNWIND_UNLEARNT || job.stop == UNWIND_COMPLEX;
    if (job.walker.is_pinned)
        pmcsdk_address_map_pinned(run, &job);
    return job.stop;
}

static void find_function(void *function)
{
    *(struct function *)function = function_at(((struct function *)function)->start);
}

struct function pmcsdk_function_around(uintptr_t address)
{
    struct function function = {address, 0};

    pmcsdk_address_map_pinned(find_function, &function);
    return function;
}
