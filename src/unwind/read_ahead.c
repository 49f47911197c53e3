#include "src/unwind/read_ahead.h"

#include "src/kern_iface/chunks.h"

#include <string.h>

enum { WORD = sizeof(uintptr_t), MAX_STEPS = 2048, MAX_BRANCHES = 32, SEEN_SLOTS = 2 * MAX_STEPS };

/* From the stack pointer at a function's entry to its frame's base. */
enum { ENTRY_BYTES = ARCH_HAS_LINK ? 0 : WORD };

enum { BEGINS_INSTRUCTION = 1, BEGINS_FRAME = 2 };

/* All the paths from one instruction. The address map's lock guards it. */
static struct search {
    struct draft *draft;
    uintptr_t start;
    unsigned steps;
    unwind_rule fallback; /* for when no path returns */

    struct machine branches[MAX_BRANCHES]; /* a ring of the latest that were not taken */
    unsigned branch_end, branch_count;

    unsigned number; /* tells this search's entries in `seen` from those of earlier ones */
    struct {
        uintptr_t pc;
        unsigned search;
    } seen[SEEN_SLOTS];

    uint8_t marks[2 * RULE_PAGE_BYTES]; /* of the page before, and of this one */
} * search;

/* ---- Between rules and machines ---- */

static void reset(struct machine *machine, const struct machine_code *code, uintptr_t pc)
{
    machine->code = code;
    machine->pc = pc;
    machine->store_count = 0;
    for (unsigned i = 0; i < ARCH_REGISTERS; i++)
        machine->registers[i] = (struct formula){.origin = (uint8_t)i};
}

static bool is_original(struct formula value, unsigned number)
{
    return value.origin == number && value.offset == 0 && !value.is_loaded;
}

static int64_t words_below_top(struct formula value, struct formula base, unsigned number)
{
    const int64_t bytes = (int64_t)base.offset + ARCH_LINKAGE_BYTES - value.offset;

    if (!value.is_loaded)
        return is_original(value, number) ? 0 : -1;
    if (value.origin == ARCH_SP && value.offset < -ARCH_RED_ZONE_BYTES)
        return -1;
    return value.origin == base.origin && bytes > 0 && bytes % WORD == 0 ? bytes / WORD : -1;
}

/* A frame pointer that is lost matters only to a caller that uses one, so the rule still holds. */
static int64_t frame_pointer_words(const struct machine *machine, unsigned number, int64_t above)
{
    const int64_t words =
        words_below_top(machine->registers[number], machine->registers[ARCH_SP], number);

    return words > above && words - above <= RULE_MAX_FP_WORDS ? words : 0;
}

/* Of a machine that has returned. */
static unwind_rule rule_of(const struct machine *machine)
{
    const struct formula base = machine->registers[ARCH_SP];
    struct frame_layout layout = {
        .kind = base.origin == ARCH_SP   ? RULE_FROM_SP
                : base.origin == ARCH_FP ? RULE_FROM_FP
                                         : RULE_FROM_FP2,
        .offset = base.offset,
        .return_words = words_below_top(machine->registers[ARCH_PC], base, ARCH_LINK),
    };

    if (base.is_loaded || base.origin != rule_base_register(layout.kind) ||
        (base.origin == ARCH_SP && base.offset < ENTRY_BYTES))
        return plain_rule(RULE_NONE);
    layout.fp_words = frame_pointer_words(machine, ARCH_FP, layout.return_words);
    layout.fp2_words = frame_pointer_words(machine, ARCH_FP2, layout.return_words);
    const unwind_rule rule = make_rule(layout);
    return rule_is_ordinary(rule) ? rule : plain_rule(RULE_NONE);
}

static unwind_rule return_by_rule(struct machine *machine, unwind_rule rule)
{
    const struct formula base = formula_plus(
        machine->registers[rule_base_register(rule_kind_of(rule))], (int32_t)rule_offset(rule));
    const struct formula slot =
        formula_plus(base, ARCH_LINKAGE_BYTES - (int32_t)rule_return_bytes(rule));

    if (rule_return_bytes(rule) != 0)
        machine_transfer(machine, true, ARCH_PC, slot);
    else
        machine_return(machine);
    if (rule_fp_bytes(rule) != 0)
        machine_transfer(machine, true, ARCH_FP, formula_plus(slot, -(int32_t)rule_fp_bytes(rule)));
    if (rule_fp2_bytes(rule) != 0)
        machine_transfer(machine, true, ARCH_FP2,
                         formula_plus(slot, -(int32_t)rule_fp2_bytes(rule)));
    machine->registers[ARCH_SP] = base;
    return rule_of(machine);
}

static unwind_rule return_by_table(const struct machine *machine, uintptr_t pc)
{
    if (machine->code->table == 0)
        return plain_rule(RULE_NONE);
    struct machine copy = *machine;
    return pmcsdk_arch_apply_table(&copy, pc) ? rule_of(&copy) : plain_rule(RULE_NONE);
}

/* ---- The search ---- */

static bool is_new(uintptr_t pc)
{
    size_t slot = pc / ARCH_INSTRUCTION_BYTES % SEEN_SLOTS;

    for (; search->seen[slot].search == search->number; slot = (slot + 1) % SEEN_SLOTS)
        if (search->seen[slot].pc == pc)
            return false;
    search->seen[slot].pc = pc;
    search->seen[slot].search = search->number;
    return true;
}

static unwind_rule drafted_rule(uintptr_t pc)
{
    const uintptr_t at = pc - search->draft->page;

    return at < RULE_PAGE_BYTES && pc % ARCH_MODES == search->draft->mode
               ? search->draft->rules[at]
               : plain_rule(RULE_MISSING);
}

static void leave_branch_for_later(const struct machine *machine)
{
    struct machine *branch = &search->branches[search->branch_end++ % MAX_BRANCHES];

    *branch = *machine;
    branch->pc = machine->target;
    search->branch_count += search->branch_count < MAX_BRANCHES;
}

/* A path that is lost, or goes round for ever, has most likely reached its function's body. */
static unwind_rule give_up(const struct machine *machine, uintptr_t pc)
{
    if (rule_kind_of(search->fallback) == RULE_NONE)
        search->fallback = return_by_table(machine, pc);
    return plain_rule(RULE_NONE);
}

static unwind_rule end_thread(void)
{
    search->fallback = plain_rule(RULE_ROOT);
    return plain_rule(RULE_NONE);
}

/* A function that calls has a frame. So a path that returns with none has run on, from a call that
 * does not return, into the next function. With a link register, that shows by itself. */
static unwind_rule unless_run_on(unwind_rule rule, struct formula sp_at_call)
{
    return !ARCH_HAS_LINK && sp_at_call.origin == ARCH_SP && rule_kind_of(rule) == RULE_FROM_SP &&
                   (intptr_t)rule_offset(rule) <= sp_at_call.offset + WORD
               ? plain_rule(RULE_NONE)
               : rule;
}

static unwind_rule follow_path(struct machine *machine)
{
    struct formula sp_at_call = {.origin = NO_ORIGIN}; /* the highest */

    for (;;) {
        const uintptr_t pc = machine->pc;
        const unwind_rule drafted = drafted_rule(pc);

        if (rule_is_ordinary(drafted))
            return unless_run_on(return_by_rule(machine, drafted), sp_at_call);
        if (rule_kind_of(drafted) == RULE_ROOT)
            return end_thread();
        /* The page is read backwards, so what lies ahead has had its own search. */
        if (search->steps++ >= MAX_STEPS || !is_new(pc) ||
            (rule_kind_of(drafted) != RULE_MISSING && pc > search->start))
            return give_up(machine, pc);

        const enum flow flow = pmcsdk_arch_execute(machine);
        if (flow == FLOW_RETURN)
            return unless_run_on(rule_of(machine), sp_at_call);
        if (flow == FLOW_EXIT)
            return end_thread();
        if (flow == FLOW_LOST)
            return give_up(machine, pc);
        if (flow == FLOW_JUMP)
            machine->pc = machine->target;
        if (flow == FLOW_BRANCH)
            leave_branch_for_later(machine);
        if (flow == FLOW_CALL) {
            if (sp_at_call.origin != ARCH_SP ||
                machine->registers[ARCH_SP].offset > sp_at_call.offset)
                sp_at_call = machine->registers[ARCH_SP];
            machine_spoil(machine, ARCH_LINK);
            const unwind_rule rule = return_by_table(machine, pc);
            if (rule_is_ordinary(rule))
                return rule;
        }
    }
}

static void begin_search(struct machine *machine, const struct machine_code *code, uintptr_t pc)
{
    search->start = pc;
    search->number++;
    search->steps = search->branch_count = 0;
    search->fallback = plain_rule(RULE_NONE);
    reset(machine, code, pc);
}

static bool take_branch(struct machine *machine)
{
    if (search->branch_count == 0)
        return false;
    search->branch_count--;
    *machine = search->branches[--search->branch_end % MAX_BRANCHES];
    return true;
}

static unwind_rule find_rule(const struct machine_code *code, uintptr_t pc)
{
    struct machine machine;

    begin_search(&machine, code, pc);
    do {
        const unwind_rule rule = follow_path(&machine);

        if (rule_is_ordinary(rule))
            return rule;
    } while (take_branch(&machine));
    return search->fallback;
}

/* ---- Where instructions and functions begin ---- */

static uint8_t marks_at(uintptr_t pc)
{
    const uintptr_t at = pc - (search->draft->page - RULE_PAGE_BYTES);
    return at < sizeof search->marks ? search->marks[round_down(at, ARCH_INSTRUCTION_BYTES)] : 0;
}

/* For the whole of the instruction at `at`, as far as it lacks a better one. */
static void set_rule(size_t at, unwind_rule rule)
{
    const unwind_rule old = search->draft->rules[at];

    at = round_down(at, ARCH_INSTRUCTION_BYTES);
    do
        search->draft->rules[at++] = rule;
    while (at < RULE_PAGE_BYTES &&
           (at % ARCH_INSTRUCTION_BYTES != 0 ||
            (search->marks[RULE_PAGE_BYTES + at] == 0 && search->draft->rules[at] == old)));
}

static void mark_evenly(const struct machine_code *code)
{
    const uintptr_t first = search->draft->page - RULE_PAGE_BYTES + search->draft->mode;
    const struct machine machine = {.code = code};

    for (size_t at = 0; at < sizeof search->marks; at += ARCH_INSTRUCTION_BYTES)
        search->marks[at] = BEGINS_INSTRUCTION |
                            (pmcsdk_arch_begins_frame(&machine, first + at) ? BEGINS_FRAME : 0);
}

/* Pushes also pass arguments. A function's first comes soon after the code before it has ended; or,
 * if that was with a call, at once or past some padding. */
static bool may_begin_frame(uintptr_t pc, uintptr_t end, enum flow how)
{
    const uintptr_t alignment = 16;

    return how == FLOW_CALL ? pc == end || pc == round_up(end, alignment)
                            : pc - end < 3 * alignment;
}

/* Reads one instruction after another. Begun at a wrong byte, that falls into step within a few. */
static void mark_by_reading(const struct machine_code *code)
{
    const uintptr_t first = search->draft->page - RULE_PAGE_BYTES;
    const bool goes_on = rule_kind_of(search->draft->rules[0]) == RULE_NONE;
    enum flow how = FLOW_RETURN;
    struct machine machine;

    memset(search->marks, 0, sizeof search->marks);
    reset(&machine, code, first + (goes_on ? RULE_PAGE_BYTES / 2 : RULE_PAGE_BYTES));
    for (uintptr_t pc, end = 0; (pc = machine.pc) - first < sizeof search->marks;) {
        const enum rule_kind kind = rule_kind_of(drafted_rule(pc));

        if (kind != RULE_NONE && kind != RULE_MISSING) {
            end = ++machine.pc;
            how = FLOW_RETURN;
            continue;
        }
        const bool begins_frame =
            may_begin_frame(pc, end, how) && pmcsdk_arch_begins_frame(&machine, pc);
        const enum flow flow = pmcsdk_arch_execute(&machine);

        search->marks[pc - first] = BEGINS_INSTRUCTION | (begins_frame ? BEGINS_FRAME : 0);
        if (begins_frame || (flow != FLOW_NEXT && flow != FLOW_BRANCH)) {
            end = begins_frame ? 0 : machine.pc;
            how = flow;
        }
    }
}

/* ---- Code that never returns, as in a server's loop or at the root of a thread ---- */

static int64_t saved_words(const struct machine *machine, unsigned number)
{
    if (!ARCH_HAS_LINK && number == ARCH_LINK)
        return 1;
    for (unsigned i = 0; i < min_u64(machine->store_count, MACHINE_STORES); i++)
        if (is_original(machine->stores[i].content, number))
            return (ENTRY_BYTES + ARCH_LINKAGE_BYTES - machine->stores[i].address.offset) / WORD;
    return 0;
}

/* Of a machine that has come from its function's entry. */
static unwind_rule rule_since_entry(const struct machine *machine)
{
    static const enum rule_kind kinds[] = {RULE_FROM_SP, RULE_FROM_FP, RULE_FROM_FP2};

    for (size_t i = 0; i < COUNT_OF(kinds) && saved_words(machine, ARCH_LINK) > 0; i++) {
        const struct formula from = machine->registers[rule_base_register(kinds[i])];

        if (from.origin == ARCH_SP && !from.is_loaded && from.offset < ENTRY_BYTES)
            return make_rule((struct frame_layout){
                kinds[i], ENTRY_BYTES - (int64_t)from.offset, saved_words(machine, ARCH_LINK),
                saved_words(machine, ARCH_FP), saved_words(machine, ARCH_FP2)});
    }
    return plain_rule(RULE_NONE);
}

/* A second prologue shows that the path has run on from a call that does not return. */
static void spread_along_path(struct machine *machine)
{
    while (search->steps++ < MAX_STEPS && is_new(machine->pc) &&
           (machine->pc == search->start || saved_words(machine, ARCH_LINK) == 0 ||
            (marks_at(machine->pc) & BEGINS_FRAME) == 0)) {
        const uintptr_t pc = machine->pc;
        const unwind_rule rule = rule_kind_of(drafted_rule(pc)) == RULE_NONE
                                     ? rule_since_entry(machine)
                                     : plain_rule(RULE_NONE);
        const bool has_no_frame =
            !ARCH_HAS_LINK && is_original(machine->registers[ARCH_SP], ARCH_SP);
        const enum flow flow = pmcsdk_arch_execute(machine);

        if (has_no_frame && pc != search->start && flow != FLOW_LOST)
            return; /* what looked like a prologue has only passed arguments */
        for (uintptr_t at = pc; at < machine->pc; at += ARCH_INSTRUCTION_BYTES)
            if (rule_kind_of(drafted_rule(at)) == RULE_NONE && rule_is_ordinary(rule))
                set_rule(at - search->draft->page, rule);
        if (flow == FLOW_RETURN || flow == FLOW_EXIT || flow == FLOW_LOST)
            return;
        if (flow == FLOW_JUMP)
            machine->pc = machine->target;
        if (flow == FLOW_BRANCH)
            leave_branch_for_later(machine);
    }
}

/* A real prologue comes before whatever in its function merely looks like one, and so prevails. */
static void spread_from_prologues(const struct machine_code *code)
{
    const uintptr_t first = search->draft->page - RULE_PAGE_BYTES + search->draft->mode;
    struct machine machine;

    for (uintptr_t at = 0; at < sizeof search->marks; at += ARCH_INSTRUCTION_BYTES) {
        if ((search->marks[at] & BEGINS_FRAME) == 0)
            continue;
        begin_search(&machine, code, first + at);
        do
            spread_along_path(&machine);
        while (take_branch(&machine));
    }
}

/* ---- The whole page ---- */

/* It may have begun on the page before. */
static void finish_first_instruction(const struct machine_code *code)
{
    uintptr_t pc = search->draft->page;

    if (marks_at(pc) != 0 || rule_kind_of(drafted_rule(pc)) != RULE_NONE)
        return;
    while (marks_at(pc) == 0)
        pc--;
    set_rule(0, find_rule(code, pc));
}

/* Going backwards, nearly every search ends after one step, on a rule that is already known. */
void pmcsdk_read_ahead(const struct machine_code *code, struct draft *draft)
{
    if (search == NULL && (search = sys_map(sizeof *search)) == NULL)
        return;
    search->draft = draft;
    (ARCH_KNOWS_LENGTHS ? mark_by_reading : mark_evenly)(code);
    for (size_t at = RULE_PAGE_BYTES; at > 0;) {
        at -= ARCH_INSTRUCTION_BYTES;
        /* A complex row may also be a wrong one, as in arm64's lazy-binding resolver. Where a byte
         * may be the middle of an instruction, a table's word is still the better one. */
        const enum rule_kind kind = rule_kind_of(draft->rules[at]);
        if (marks_at(draft->page + at) == 0 ||
            (kind != RULE_NONE && (kind != RULE_COMPLEX || ARCH_INSTRUCTION_BYTES < 4)))
            continue;
        const unwind_rule rule = find_rule(code, draft->page + at + draft->mode);
        /* A prologue may still have to store, by the stack pointer, what the other rules load. */
        if (kind == RULE_NONE ? rule_kind_of(rule) != RULE_NONE
                              : rule_kind_of(rule) == RULE_FROM_SP)
            set_rule(at, rule);
    }
    finish_first_instruction(code);
    spread_from_prologues(code);
}

uintptr_t pmcsdk_read_past_calls(const struct machine_code *code, uintptr_t pc, unsigned calls)
{
    struct machine machine;

    reset(&machine, code, pc);
    for (enum flow flow = FLOW_NEXT; calls > 0 && machine.pc - pc < 256 && flow != FLOW_LOST;) {
        flow = pmcsdk_arch_execute(&machine);
        calls -= flow == FLOW_CALL;
    }
    return calls == 0 ? machine.pc : pc;
}
