#include "src/unwind/learn.h"

#include <sys/auxv.h>

/* A rule for each byte of the page being learnt. The address map's lock guards it. */
static struct draft {
    uintptr_t page;
    unwind_rule rules[RULE_PAGE_BYTES];
} draft;

static struct rule_cache *watched_rules;
static uintptr_t fiber_root;

static void forget_range(uintptr_t start, uintptr_t end)
{
    pmcsdk_rule_cache_forget(watched_rules, start, end);
}

int pmcsdk_learning_start(struct rule_cache *rules, struct error *error)
{
    if (watched_rules != rules) {
        fiber_root = pmcsdk_arch_fiber_root();
        watched_rules = rules;
        pmcsdk_address_map_watch(forget_range);
    }
    return pmcsdk_libunwind_load(error);
}

static void draft_range(void *unused, uintptr_t start, uintptr_t end, unwind_rule rule)
{
    (void)unused;
    for (uintptr_t pc = max_u64(start, draft.page); pc < min_u64(end, draft.page + RULE_PAGE_BYTES);
         pc++)
        draft.rules[pc - draft.page] = rule;
}

static void draft_described_code(struct loaded_reader *module)
{
    const struct eh_index index = loaded_eh_index(module);
    const uintptr_t end = draft.page + RULE_PAGE_BYTES;
    uintptr_t start;

    for (uint32_t i = (uint32_t)excess(pmcsdk_eh_index_rank(&index, draft.page), 1);
         (start = pmcsdk_eh_index_start(&index, i)) < end; i++)
        pmcsdk_libunwind_each_rule(module, max_u64(start, draft.page), draft.page, end, draft_range,
                                   NULL);
}

static void draft_stubs(struct loaded_reader *module)
{
    static uint8_t code[ARCH_STUB_BYTES + RULE_PAGE_BYTES + ARCH_STUB_BYTES];
    uint8_t *const page = code + ARCH_STUB_BYTES;

    __builtin_memset(code, 0, sizeof code);
    pmcsdk_loaded_read(module, draft.page - ARCH_STUB_BYTES, code, ARCH_STUB_BYTES);
    pmcsdk_loaded_read(module, draft.page, page, RULE_PAGE_BYTES);
    pmcsdk_loaded_read(module, draft.page + RULE_PAGE_BYTES, page + RULE_PAGE_BYTES,
                       ARCH_STUB_BYTES);
    for (size_t at = 0; at < RULE_PAGE_BYTES; at++) {
        const unsigned bytes = rule_kind_of(draft.rules[at]) == RULE_NONE
                                   ? pmcsdk_arch_stub_frame_bytes(page + at)
                                   : 0;

        if (bytes != 0)
            draft.rules[at] = make_rule(RULE_FROM_SP, bytes, 1, 0);
    }
}

/* The dynamic loader's entry code, which runs every library's constructors, describes itself with
 * nothing. It reaches from the entry point to the next function. */
static void draft_loader_entry(struct loaded_reader *module)
{
    ElfW(Ehdr) header;

    if (module->placement->start != getauxval(AT_BASE) ||
        !pmcsdk_loaded_read(module, module->placement->start, &header, sizeof header))
        return;
    const struct eh_index index = loaded_eh_index(module);
    const uintptr_t entry = module->placement->bias + header.e_entry;
    if (pmcsdk_eh_index_enclosing(&index, entry) == 0)
        draft_range(NULL, entry, pmcsdk_eh_index_start(&index, pmcsdk_eh_index_rank(&index, entry)),
                    plain_rule(RULE_ROOT));
}

void pmcsdk_learn_page(struct rule_cache *rules, uintptr_t pc)
{
    struct loaded_reader module = {.placement = pmcsdk_address_map_at(pc)};
    size_t rows = 0;

    draft.page = round_down(pc, RULE_PAGE_BYTES);
    draft_range(NULL, draft.page, UINTPTR_MAX, plain_rule(RULE_NONE));
    if (module.placement != NULL) {
        draft_described_code(&module);
        draft_stubs(&module);
        draft_loader_entry(&module);
        draft_range(NULL, fiber_root - 1, fiber_root, plain_rule(RULE_FIBER));
    }

    unwind_rule previous = plain_rule(RULE_MISSING);
    for (size_t at = 0; at < RULE_PAGE_BYTES; at++) {
        const unwind_rule rule = draft.rules[at];

        if (rule != previous)
            draft.rules[rows++] = rule | at;
        previous = rule;
    }
    pmcsdk_rule_cache_add_page(rules, draft.page, draft.rules, rows);
}

static struct unwind_cursor cursor_of(const struct registers *registers)
{
    return (struct unwind_cursor){registers->value[ARCH_PC], registers->value[ARCH_SP],
                                  registers->value[ARCH_FP]};
}

/* One step that keeps track of every register. */
static bool step_fully(struct rule_cache *rules, struct stack_view *view,
                       struct registers *registers)
{
    struct unwind_cursor cursor = cursor_of(registers);
    struct loaded_reader module = {.placement = pmcsdk_address_map_at(cursor.pc)};
    const unwind_rule rule = rule_cache_find(rules, cursor.pc, rule_cache_generation(rules));

    if (module.placement != NULL && pmcsdk_libunwind_step(&module, view, registers))
        return true;
    /* A stub, which libunwind knows nothing of, saves no register. */
    if (rule_kind_of(rule) != RULE_FROM_SP || !pmcsdk_unwind_step(rule, view, &cursor))
        return false;
    const uint64_t known = registers->known;
    registers_from_cursor(registers, &cursor);
    registers->known |= known;
    return true;
}

enum unwind_stop pmcsdk_unwind_slowly(struct rule_cache *rules, struct stack_view *view,
                                      const struct registers *registers, uint64_t ticks,
                                      struct stack *stack)
{
    struct registers full = *registers; /* of the frame at index `full_index` */
    uint32_t full_index = stack->depth;
    struct unwind_cursor cursor = cursor_of(registers);

    for (unsigned turns = 0; turns < 4 * MAX_FRAMES; turns++) {
        const enum unwind_stop stop = pmcsdk_unwind(rules, view, &cursor, stack);
        const struct placement *placement = pmcsdk_address_map_at(cursor.pc);

        if (stop != UNWIND_UNLEARNT && stop != UNWIND_COMPLEX)
            return stop;
        if (stop == UNWIND_UNLEARNT)
            pmcsdk_learn_page(rules, cursor.pc);
        if (placement != NULL && placement->from_ticks > ticks)
            return UNWIND_NO_RULE;
        if (stop == UNWIND_UNLEARNT) {
            stack->depth--;
            continue;
        }

        /* Most complex frames need no more than the cursor holds. For the rest, libunwind must
         * follow every register up from below, which costs microseconds a frame. */
        struct registers caller = {.known = 0};
        registers_from_cursor(&caller, &cursor);
        if (!step_fully(rules, view, &caller)) {
            for (; full_index < stack->depth; full_index++)
                if (!step_fully(rules, view, &full))
                    return UNWIND_LEFT_STACK;
            caller = full;
        }
        cursor = cursor_of(&caller);
    }
    return UNWIND_NO_RULE;
}
