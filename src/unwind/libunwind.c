#include "src/unwind/libunwind.h"

#include "src/kern_iface/libraries.h"
#include "src/unwind/hidden_opcode.h"
#include "src/unwind/libunwind_calls.h"

#include <dlfcn.h>
#include <errno.h>
#include <string.h>

#define AS_TEXT(symbol) #symbol
#define AS_MEMBER(symbol) __typeof__(&(symbol)) symbol;

static struct {
    LIBUNWIND_FUNCTIONS(AS_MEMBER)
    unw_addr_space_t space;
    size_t table_place; /* see union table_description */
} library;

/* A damaged table could send libunwind round in circles. The largest real ones need a tenth. */
enum { MAX_READS = 1 << 22 };

/* A mark is a register value that is in no part of the module and far from every other mark, so
 * that an address computed from it shows which register it came from. The word at such an address
 * holds the address plus MARK_OF_A_LOAD. */
#define MARK_SPACING (UINTPTR_MAX / 256 + 1)
#define MARK_OF_A_LOAD (UINTPTR_MAX / 4 + 1)

/* What libunwind sees as the process, for one call. */
struct target {
    struct loaded_reader *module;
    const struct registers *registers;
    struct stack_view *view; /* NULL: the registers are marks, and there is no stack */
    unsigned reads;
    unsigned stack_reads;
    uintptr_t last_address;
    struct cfa_program program;
};

static uintptr_t first_mark(const struct loaded_reader *module)
{
    return round_up(module->placement->end, MARK_SPACING) + MARK_SPACING;
}

/* unw_dyn_info_t. libunwind 1.6 put a word in front of the table's fields and kept its soname, so
 * the header that we were built with does not say where the loaded library looks for them. */
union table_description {
    unw_dyn_info_t info;
    unw_word_t words[sizeof(unw_dyn_info_t) / sizeof(unw_word_t) + 4];
};

enum {
    OLD_TABLE_PLACE = (offsetof(unw_dyn_info_t, pad) + sizeof(int32_t)) / sizeof(unw_word_t),
    NEW_TABLE_PLACE = OLD_TABLE_PLACE + 1,
};

static union table_description describe_table(uintptr_t start, uintptr_t end,
                                              const struct eh_index *index, size_t place)
{
    const unw_dyn_remote_table_info_t table = {
        .segbase = index->header,
        .table_len = (unw_word_t)index->count * EH_INDEX_ENTRY_BYTES / sizeof(unw_word_t),
        .table_data = index->table};
    union table_description description = {.words = {0}};

    description.info.start_ip = start;
    description.info.end_ip = end;
    description.info.format = UNW_INFO_FORMAT_REMOTE_TABLE;
    memcpy(&description.words[place], &table, sizeof table);
    return description;
}

static int find_proc_info(unw_addr_space_t space, unw_word_t pc, unw_proc_info_t *function,
                          int need_unwind_info, void *argument)
{
    struct target *target = argument;
    const struct placement *placement = target->module->placement;
    struct eh_index index = loaded_eh_index(target->module);
    const uint32_t only_1 = target->module->only_function_1;

    if (only_1 != 0 && only_1 <= index.count) {
        index.table += (uintptr_t)(only_1 - 1) * EH_INDEX_ENTRY_BYTES;
        index.count = 1;
    }
    union table_description table =
        describe_table(placement->start, placement->end, &index, library.table_place);

    if (ARCH_HIDDEN_CFA_OPCODE != 0)
        target->program = pmcsdk_cfa_program_of(target->module, pc);
    const bool described = index.count != 0 && pc >= placement->start && pc < placement->end &&
                           library.search_unwind_table(space, pc, &table.info, function,
                                                       need_unwind_info, target) == 0 &&
                           function->format == UNW_INFO_FORMAT_TABLE &&
                           function->unwind_info != NULL;
    return described ? 0 : -UNW_EUNSPEC;
}

static void put_unwind_info(unw_addr_space_t space, unw_proc_info_t *function, void *argument)
{
    (void)space, (void)function, (void)argument;
}

static int get_dyn_info_list_addr(unw_addr_space_t space, unw_word_t *address, void *argument)
{
    (void)space, (void)argument;
    *address = 0;
    return -UNW_ENOINFO;
}

static int access_mem(unw_addr_space_t space, unw_word_t address, unw_word_t *value, int write,
                      void *argument)
{
    struct target *target = argument;
    uintptr_t word = 0;

    (void)space;
    if (write || ++target->reads > MAX_READS)
        return -UNW_EINVAL;
    target->last_address = address;
    /* The copy first: a fiber's stack may be a static array, which has changed since. */
    if ((target->view != NULL && pmcsdk_stack_view_read(target->view, address, &word)) ||
        pmcsdk_loaded_read(target->module, address, &word, sizeof word)) {
        *value = ARCH_HIDDEN_CFA_OPCODE != 0
                     ? pmcsdk_cfa_program_filter(&target->program, target->module, address, word)
                     : word;
        return 0;
    }
    *value = address + MARK_OF_A_LOAD;
    target->stack_reads++;
    return target->view == NULL &&
                   address - first_mark(target->module) + MARK_SPACING / 2 < 2 * MARK_OF_A_LOAD
               ? 0
               : -UNW_EINVAL;
}

static int access_reg(unw_addr_space_t space, unw_regnum_t number, unw_word_t *value, int write,
                      void *argument)
{
    const struct target *target = argument;

    (void)space;
    for (int i = 0; i < ARCH_REGISTERS && !write; i++) {
        if (ARCH_LIBUNWIND_NUMBER(i) == number && (target->registers->known >> i & 1)) {
            *value = target->registers->value[i];
            return 0;
        }
    }
    return -UNW_EBADREG;
}

static bool find_functions(void *handle)
{
    bool all = true;

#define FIND(symbol)                                                                               \
    library.symbol = (__typeof__(library.symbol))pmcsdk_find_function(handle, AS_TEXT(symbol));    \
    all &= library.symbol != NULL;
    LIBUNWIND_FUNCTIONS(FIND)
    return all;
}

/* Offers a table in the new form, of which nothing can be read. A library that expects the old form
 * takes its base, which is 0, for its length, and does not even try. */
static size_t find_table_place(void)
{
    const struct eh_index index = {.header = 0, .table = MIN_PAGE_BYTES, .count = 1};
    union table_description table = describe_table(0, UINTPTR_MAX, &index, NEW_TABLE_PLACE);
    struct target target = {.reads = MAX_READS};
    unw_proc_info_t function;

    library.search_unwind_table(library.space, 1, &table.info, &function, 0, &target);
    return target.reads != MAX_READS ? NEW_TABLE_PLACE : OLD_TABLE_PLACE;
}

int pmcsdk_libunwind_load(struct error *error)
{
    /* Later versions have more, and copy them all. */
    static struct {
        unw_accessors_t known;
        void *later[8];
    } accessors = {.known = {.find_proc_info = find_proc_info,
                             .put_unwind_info = put_unwind_info,
                             .get_dyn_info_list_addr = get_dyn_info_list_addr,
                             .access_mem = access_mem,
                             .access_reg = access_reg}};

    if (library.space != NULL)
        return 0;
    void *handle = pmcsdk_open_dependency(ARCH_LIBUNWIND);
    if (handle == NULL || !find_functions(handle)) {
        const char *why = dlerror();
        return pmcsdk_fail(error, ELIBACC, "cannot load libunwind (%s); install libunwind8",
                           why != NULL ? why : ARCH_LIBUNWIND);
    }
    library.space = library.unw_create_addr_space(&accessors.known, 0);
    if (library.space == NULL)
        return pmcsdk_fail(error, ENOMEM, "out of memory while setting up libunwind");

    /* The first cursor makes libunwind open a pipe, which only its local API uses. Here that
     * happens on the caller's thread, where it cannot race with the host's own use of
     * descriptors. */
    const struct registers none = {.known = 0};
    struct target nothing = {.registers = &none};
    static unw_cursor_t cursor; /* 16 KiB on ARM, and the caller's stack may be small */
    library.unw_init_remote(&cursor, library.space, &nothing);
    library.table_place = find_table_place();
    return 0;
}

static bool get_register(unw_cursor_t *cursor, int number, uintptr_t *value)
{
    unw_word_t word = 0;
    const int result = library.unw_get_reg(
        cursor, number == ARCH_PC ? UNW_REG_IP : ARCH_LIBUNWIND_NUMBER(number), &word);

    *value = word;
    return result == 0;
}

/* ---- Reading rules off marks ---- */

static struct registers marks(const struct loaded_reader *module, uintptr_t pc, uintptr_t low_bits)
{
    struct registers registers = {.known = UINT64_MAX};

    for (uintptr_t i = 0; i < ARCH_REGISTERS; i++)
        registers.value[i] = first_mark(module) + i * MARK_SPACING + low_bits;
    registers.value[ARCH_PC] = pc;
    return registers;
}

static bool is_near(uintptr_t value, uintptr_t mark)
{
    return value - mark + MARK_SPACING / 2 < MARK_SPACING;
}

/* Where the caller's register was found, as a frame_layout has it. */
static int64_t words_below_top(unw_cursor_t *caller, int number, uintptr_t base, uintptr_t mark)
{
    uintptr_t value;

    if (!get_register(caller, number, &value))
        return -1;
    const uintptr_t bytes = base + ARCH_LINKAGE_BYTES - (value - MARK_OF_A_LOAD);
    if (value == mark)
        return 0;
    return bytes % sizeof value == 0 && bytes != 0 && bytes < MARK_SPACING / 2
               ? (int64_t)(bytes / sizeof value)
               : -1;
}

static unwind_rule rule_between(const struct registers *callee, unw_cursor_t *caller)
{
    static const enum rule_kind kinds[] = {RULE_FROM_SP, RULE_FROM_FP, RULE_FROM_FP2};
    const uintptr_t *mark = callee->value;
    uintptr_t base, fp;

    get_register(caller, ARCH_SP, &base);
    struct frame_layout layout = {
        .return_words = words_below_top(caller, ARCH_PC, base, mark[ARCH_LINK]),
        .fp_words = words_below_top(caller, ARCH_FP, base, mark[ARCH_FP]),
        .fp2_words = ARCH_HAS_FP2 ? words_below_top(caller, ARCH_FP2, base, mark[ARCH_FP2]) : 0,
    };
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        layout.kind = kinds[i];
        layout.offset = (intptr_t)(base - mark[rule_base_register(kinds[i])]);
        if (is_near(base, mark[rule_base_register(kinds[i])]))
            return make_rule(layout);
    }

    if (!is_near(base - MARK_OF_A_LOAD, mark[ARCH_FP]) || !get_register(caller, ARCH_FP, &fp) ||
        fp - MARK_OF_A_LOAD != mark[ARCH_FP])
        return plain_rule(RULE_COMPLEX);
    layout.kind = RULE_VIA_FP;
    layout.offset = (intptr_t)(base - MARK_OF_A_LOAD - mark[ARCH_FP]);
    layout.fp_words = 0;
    return make_rule(layout);
}

/* Applies one row of a table to marked registers, and reads the rule off the result. */
static unwind_rule try_row(struct loaded_reader *module, void *row, uintptr_t pc,
                           uintptr_t low_bits, bool *depends_on_pc)
{
    const struct registers registers = marks(module, pc, low_bits);
    struct target target = {.module = module, .registers = &registers};
    unw_cursor_t cursor;

    library.unw_init_remote(&cursor, library.space, &target);
    const int result = library.unw_apply_reg_state(&cursor, row);
    if (result <= 0)
        return plain_rule(result == 0 ? RULE_ROOT : RULE_COMPLEX);
    const unwind_rule rule = rule_between(&registers, &cursor);
    /* Any other read is of an expression, which may use the program counter. */
    *depends_on_pc |= target.reads > target.stack_reads && rule_kind_of(rule) == RULE_FROM_SP;
    return rule;
}

/* A second set of marks unmasks a row that rounds a register, which no offset can express. */
static unwind_rule rule_of_row(struct loaded_reader *module, void *row, uintptr_t pc,
                               bool *depends_on_pc)
{
    const unwind_rule rule = try_row(module, row, pc, 0, depends_on_pc);
    return rule == try_row(module, row, pc, 0xff8, depends_on_pc) ? rule : plain_rule(RULE_COMPLEX);
}

struct row_walk {
    struct loaded_reader *module;
    uintptr_t low, high;
    rule_visitor *visit;
    void *argument;
};

static int visit_row(void *argument, void *row, size_t row_bytes, unw_word_t start, unw_word_t end)
{
    struct row_walk *walk = argument;

    (void)row_bytes;
    end = min_u64(end, walk->high);
    for (uintptr_t pc = max_u64(start, walk->low), next; pc < end; pc = next) {
        bool depends_on_pc = false; /* as the one row for a whole PLT does */
        const unwind_rule rule = rule_of_row(walk->module, row, pc, &depends_on_pc);

        next =
            depends_on_pc && rule_kind_of(rule) != RULE_COMPLEX ? pc + ARCH_INSTRUCTION_BYTES : end;
        walk->visit(walk->argument, pc, next, rule);
    }
    return start < walk->high ? 0 : -UNW_ESTOPUNWIND;
}

void pmcsdk_libunwind_each_rule(struct loaded_reader *module, uintptr_t pc, uintptr_t low,
                                uintptr_t high, rule_visitor *visit, void *argument)
{
    const struct registers registers = marks(module, pc, 0);
    struct target target = {.module = module, .registers = &registers};
    struct row_walk walk = {
        .module = module, .low = low, .high = high, .visit = visit, .argument = argument};
    unw_cursor_t cursor;

    if (library.unw_init_remote(&cursor, library.space, &target) == 0)
        library.unw_reg_states_iterate(&cursor, visit_row, &walk);
}

/* ---- Stepping with real registers ---- */

struct step {
    unw_cursor_t cursor;
    uintptr_t pc;
    int result;
};

static int apply_if_current(void *argument, void *row, size_t row_bytes, unw_word_t start,
                            unw_word_t end)
{
    struct step *step = argument;

    (void)row_bytes;
    if (step->pc < start || step->pc >= end)
        return 0;
    step->result = library.unw_apply_reg_state(&step->cursor, row);
    return -UNW_ESTOPUNWIND;
}

/* To the very end of a function that realigns its stack, GCC says that the frame pointer is saved
 * where it points. Once it points outside the frame, it has been restored. */
static void keep_restored_fp(struct target *target, unw_cursor_t *cursor, struct registers *caller)
{
    const uintptr_t sp = target->registers->value[ARCH_SP], fp = target->registers->value[ARCH_FP];
    uintptr_t ignored;

    target->last_address = ~fp;
    get_register(cursor, ARCH_FP, &ignored);
    if (target->last_address == fp && fp - sp >= caller->value[ARCH_SP] - sp)
        registers_set(caller, ARCH_FP, fp);
}

/* Not unw_step(), which on most CPUs guesses when a table fails it, and does not say so. */
bool pmcsdk_libunwind_step(struct loaded_reader *module, struct stack_view *view,
                           struct registers *registers)
{
    struct target target = {.module = module, .registers = registers, .view = view};
    struct step step = {.pc = registers->value[ARCH_PC], .result = -1};
    struct registers caller = {.known = 0};
    unw_cursor_t cursor;

    if (library.unw_init_remote(&cursor, library.space, &target) != 0 ||
        library.unw_init_remote(&step.cursor, library.space, &target) != 0)
        return false;
    library.unw_reg_states_iterate(&cursor, apply_if_current, &step);
    for (int i = 0; i < ARCH_REGISTERS && step.result > 0; i++)
        if ((!ARCH_HAS_LINK || i != ARCH_LINK) && get_register(&step.cursor, i, &caller.value[i]))
            caller.known |= UINT64_C(1) << i;
    if (!(caller.known >> ARCH_PC & 1))
        return false;
    keep_restored_fp(&target, &step.cursor, &caller);
    caller.value[ARCH_PC] = arch_call_address(caller.value[ARCH_PC]);
    *registers = caller;
    return true;
}
