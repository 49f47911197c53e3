#include "src/unwind/learn.h"

#include "src/kern_iface/chunks.h"
#include "src/kern_iface/peek.h"
#include "src/unwind/read_ahead.h"

#include <errno.h>
#include <string.h>
#include <sys/auxv.h>

/* The longest trampoline, which may lie across the edge of a page. */
enum { MARGIN_BYTES = 16 };

/* The page being learnt. The address map's lock guards both. */
static struct draft *draft;
static uint8_t page_copy[MARGIN_BYTES + RULE_PAGE_BYTES + MARGIN_BYTES];

static struct rule_cache *watched_rules;
static uintptr_t fiber_root;

static void forget_range(uintptr_t start, uintptr_t end)
{
    pmcsdk_rule_cache_forget(watched_rules, start, end);
}

/* musl leaves it to libucontext. */
#if LIBC_IS_MUSL
#pragma weak makecontext
#endif

static void never_runs(void) {}

/* The address to which the first function of a makecontext() fiber returns. */
static uintptr_t find_fiber_root(void)
{
    uintptr_t stack[64] = {0};
    ucontext_t context = {0};
    void (*const volatile make)(ucontext_t *, void (*)(void), int, ...) = makecontext;

    if (make == NULL)
        return 0;
    if (ARCH_HAS_LINK && !LIBC_IS_MUSL)
        getcontext(&context); /* 32-bit PowerPC's has a pointer into itself */
    context.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
    make(&context, never_runs, 0);
    return ARCH_HAS_LINK ? arch_context_register(&context, ARCH_LINK)
                         : *(const uintptr_t *)arch_context_register(&context, ARCH_SP);
}

int pmcsdk_learning_start(struct rule_cache *rules, struct error *error)
{
    if (draft == NULL && (draft = sys_map(sizeof *draft)) == NULL)
        return pmcsdk_fail(error, ENOMEM, "out of memory for the unwinder");
    if (watched_rules != rules) {
        fiber_root = find_fiber_root();
        watched_rules = rules;
        pmcsdk_address_map_watch(forget_range);
    }
    return pmcsdk_libunwind_load(error);
}

static void draft_range(void *unused, uintptr_t start, uintptr_t end, unwind_rule rule)
{
    (void)unused;
    for (uint64_t at = excess(start, draft->page);
         at < min_u64(excess(end, draft->page), RULE_PAGE_BYTES); at++)
        draft->rules[at] = rule;
}

static void draft_described_code(struct loaded_reader *module)
{
    const struct eh_index index = loaded_eh_index(module);
    const uintptr_t end = draft->page + RULE_PAGE_BYTES;
    uintptr_t start;

    for (uint32_t i = (uint32_t)excess(pmcsdk_eh_index_rank(&index, draft->page), 1);
         (start = pmcsdk_eh_index_start(&index, i)) < end; i++)
        pmcsdk_libunwind_each_rule(&(struct loaded_reader){module->placement, i + 1},
                                   max_u64(start, draft->page), draft->page, end, draft_range,
                                   NULL);
}

/* Outside a module, nothing keeps the memory from being unmapped meanwhile. */
static void copy_piece(struct loaded_reader *module, size_t at, size_t bytes)
{
    const uintptr_t address = draft->page - MARGIN_BYTES + at;

    if (module->placement != NULL ? !pmcsdk_loaded_read(module, address, page_copy + at, bytes)
                                  : pmcsdk_peek(page_copy + at, address, bytes) != bytes)
        memset(page_copy + at, 0, bytes);
}

static bool read_code(void *module, uintptr_t address, void *out, size_t bytes)
{
    if (address - draft->page >= RULE_PAGE_BYTES)
        return pmcsdk_loaded_read(module, address, out, bytes);
    memcpy(out, page_copy + MARGIN_BYTES + (address - draft->page), bytes);
    return true;
}

/* They are known by their code, since few have a table, and an emulator's are in no module. */
static void draft_trampolines(void)
{
    for (const struct arch_trampoline *kind = pmcsdk_arch_trampolines; kind->code != NULL; kind++) {
        const unwind_rule rule =
            make_rule((struct frame_layout){.kind = RULE_SIGNAL, .offset = kind->context_offset});

        for (size_t at = 0; at + kind->code_bytes <= sizeof page_copy;
             at += ARCH_INSTRUCTION_BYTES) {
            const uintptr_t start = draft->page - MARGIN_BYTES + at;

            if (page_copy[at] == (uint8_t)kind->code[0] &&
                memcmp(page_copy + at, kind->code, kind->code_bytes) == 0)
                draft_range(NULL, start - ARCH_CALL_BYTES, start + kind->covered_bytes, rule);
        }
    }
}

/* Boost.Context has no table for it. Folly and brpc use the same code. */
static void draft_fiber_end(void)
{
    static const char code[] = ARCH_BEFORE_FIBER_END ARCH_FIBER_END;
    const uint8_t *found =
        sizeof code > 1 ? memmem(page_copy, sizeof page_copy, code, sizeof code - 1) : NULL;
    const uintptr_t end = draft->page - MARGIN_BYTES + sizeof ARCH_BEFORE_FIBER_END - 1 +
                          ((uintptr_t)found - (uintptr_t)page_copy);

    if (found != NULL)
        draft_range(NULL, end - ARCH_CALL_BYTES, end, plain_rule(RULE_FIBER));
}

/* The dynamic loader's entry code, which runs every library's constructors, describes itself with
 * nothing, and on ARM or musl neither does a program's. It reaches to the next function. Where
 * there is no list of those, it ends with a call: musl's first, or glibc's second. */
static void draft_entry(struct loaded_reader *module, const struct machine_code *code)
{
    const bool is_loader = module->placement->start == getauxval(AT_BASE);
    const bool is_program = pmcsdk_address_map_at(getauxval(AT_ENTRY)) == module->placement;
    const unsigned calls = LIBC_IS_MUSL ? 1 : ARCH_TABLE_SEGMENT != PT_NULL ? 2 : 0;
    ElfW(Ehdr) header;

    if (!(is_loader || (is_program && calls != 0)) ||
        !pmcsdk_loaded_read(module, module->placement->start, &header, sizeof header))
        return;
    const uintptr_t entry = module->placement->bias + header.e_entry;
    const struct eh_index index = loaded_eh_index(module);
    const uintptr_t end = calls != 0
                              ? pmcsdk_read_past_calls(code, entry, calls)
                              : pmcsdk_eh_index_start(&index, pmcsdk_eh_index_rank(&index, entry));
    if (LIBC_IS_MUSL || pmcsdk_eh_index_enclosing(&index, entry) == 0)
        draft_range(NULL, round_down(entry, ARCH_MODES), round_down(end, ARCH_MODES),
                    plain_rule(RULE_ROOT));
}

static void draft_module(struct loaded_reader *module)
{
    const struct machine_code code = {read_code, module, module->placement->table,
                                      module->placement->table_bytes};

    /* The table of POWER's vDSO, as of Linux 6.1, leaves out the frames that its entries make. */
    if (!ARCH_HAS_LINK || module->placement->start != getauxval(AT_SYSINFO_EHDR))
        draft_described_code(module);
    pmcsdk_read_ahead(&code, draft);
    draft_entry(module, &code);
    draft_fiber_end();
    draft_range(NULL, round_down(fiber_root, ARCH_MODES) - ARCH_CALL_BYTES,
                round_down(fiber_root, ARCH_MODES), plain_rule(RULE_FIBER));
}

void pmcsdk_learn_page(struct rule_cache *rules, uintptr_t pc)
{
    struct loaded_reader module = {.placement = pmcsdk_address_map_at(pc)};
    size_t rows = 0;

    draft->page = round_down(pc, RULE_PAGE_BYTES);
    draft->mode = pc % ARCH_MODES;
    for (size_t at = 0; at < RULE_PAGE_BYTES; at++)
        draft->rules[at] = plain_rule(RULE_NONE);
    copy_piece(&module, 0, MARGIN_BYTES);
    copy_piece(&module, MARGIN_BYTES, RULE_PAGE_BYTES);
    copy_piece(&module, MARGIN_BYTES + RULE_PAGE_BYTES, MARGIN_BYTES);
    if (module.placement != NULL)
        draft_module(&module);
    draft_trampolines();

    unwind_rule previous = plain_rule(RULE_MISSING);
    for (size_t at = 0; at < RULE_PAGE_BYTES; at++) {
        const unwind_rule rule = draft->rules[at];

        if (rule != previous)
            draft->rules[rows++] = rule | at;
        previous = rule;
    }
    pmcsdk_rule_cache_add_page(rules, draft->page + draft->mode, draft->rules, rows);
}

static struct unwind_cursor cursor_of(const struct registers *registers)
{
    const uintptr_t *value = registers->value;
    const bool has_link = ARCH_HAS_LINK && (registers->known >> ARCH_LINK & 1);

    return (struct unwind_cursor){value[ARCH_PC], value[ARCH_SP], value[ARCH_FP],
                                  has_link ? value[ARCH_LINK] : 0, value[ARCH_FP2]};
}

/* One step that keeps track of every register. */
static bool step_fully(struct rule_cache *rules, struct stack_view *view,
                       struct registers *registers)
{
    struct unwind_cursor cursor = cursor_of(registers);
    struct loaded_reader module = {.placement = pmcsdk_address_map_at(cursor.pc)};
    const unwind_rule rule = rule_cache_find(rules, cursor.pc, rule_cache_generation(rules));

    if (rule_kind_of(rule) == RULE_SIGNAL) {
        registers->known = UINT64_MAX;
        for (int i = 0; i < ARCH_REGISTERS; i++)
            if (!pmcsdk_stack_view_register(view, cursor.sp + rule_offset(rule), i,
                                            &registers->value[i]))
                return false;
        return true;
    }
    if (module.placement != NULL && pmcsdk_libunwind_step(&module, view, registers))
        return true;
    /* A stub, which libunwind knows nothing of, saves no other register. */
    if (!rule_is_ordinary(rule) || !pmcsdk_unwind_step(rule, view, &cursor))
        return false;
    const uint64_t known = registers->known & ~(UINT64_C(1) << ARCH_LINK);
    registers_from_cursor(registers, &cursor);
    registers->known |= known;
    return true;
}

/* For an address in no module. That of an unloaded one is gone. */
static bool is_generated_code(struct rule_cache *rules, uintptr_t pc)
{
    return rule_kind_of(rule_cache_find(rules, pc, rule_cache_generation(rules))) == RULE_NONE &&
           pmcsdk_page_is_readable(pc);
}

static enum unwind_stop walk_slowly(struct rule_cache *rules, struct stack_view *view,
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
        if (placement == NULL && is_generated_code(rules, cursor.pc))
            STORE(rules->has_generated_code, true, RELAXED);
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

enum unwind_stop pmcsdk_unwind_slowly(struct rule_cache *rules, struct stack_view *view,
                                      const struct registers *registers, uint64_t ticks,
                                      struct stack *stack)
{
    return stack_settle(stack, walk_slowly(rules, view, registers, ticks, stack));
}
