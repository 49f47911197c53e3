#include "src/unwind/libunwind.h"

#include "src/kern_iface/libc.h"

#include <dlfcn.h>
#include <errno.h>
#include <libunwind.h>

/* Exported, but in no public header. */
#define search_unwind_table UNW_OBJ(dwarf_search_unwind_table)
int search_unwind_table(unw_addr_space_t space, unw_word_t pc, unw_dyn_info_t *table,
                        unw_proc_info_t *function, int need_unwind_info, void *argument);

/* clang-format off */
#define FUNCTIONS(X)                                                                               \
    X(unw_create_addr_space) X(unw_init_remote) X(unw_step) X(unw_get_reg) X(unw_get_save_loc)     \
    X(unw_is_signal_frame) X(unw_reg_states_iterate) X(unw_apply_reg_state) X(search_unwind_table)
/* clang-format on */

#define AS_TEXT(symbol) #symbol
#define AS_MEMBER(symbol) __typeof__(&(symbol)) symbol;

static struct {
    FUNCTIONS(AS_MEMBER)
    unw_addr_space_t space;
} library;

/* A damaged table could send libunwind round in circles. The largest real ones need a tenth. */
enum { MAX_READS = 1 << 22 };

/* What libunwind sees as the process, for one call. */
struct target {
    struct loaded_reader *module;
    const struct registers *registers;
    struct stack_view *view; /* NULL: the registers are marks, and there is no stack */
    unsigned reads;
    unsigned stack_reads;

    bool described;
};

static int find_proc_info(unw_addr_space_t space, unw_word_t pc, unw_proc_info_t *function,
                          int need_unwind_info, void *argument)
{
    struct target *target = argument;
    const struct placement *placement = target->module->placement;
    const struct eh_index index = loaded_eh_index(target->module);
    unw_dyn_info_t table = {
        .start_ip = placement->start,
        .end_ip = placement->end,
        .format = UNW_INFO_FORMAT_REMOTE_TABLE,
        .u.rti = {.segbase = index.header,
                  .table_len = (unw_word_t)index.count * EH_INDEX_ENTRY_BYTES / sizeof(unw_word_t),
                  .table_data = index.table},
    };

    target->described =
        index.count != 0 && pc >= placement->start && pc < placement->end &&
        library.search_unwind_table(space, pc, &table, function, need_unwind_info, target) == 0 &&
        function->format == UNW_INFO_FORMAT_TABLE && function->unwind_info != NULL;
    /* Not UNW_ENOINFO, after which unw_step() would guess. */
    return target->described ? 0 : -UNW_EUNSPEC;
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
    uintptr_t word = 1;

    (void)space;
    if (write || ++target->reads > MAX_READS)
        return -UNW_EINVAL;
    /* The copy first: a fiber's stack may be a static array, which has changed since. */
    if (target->view != NULL && pmcsdk_stack_view_read(target->view, address, &word)) {
        *value = word;
        return 0;
    }
    if (pmcsdk_loaded_read(target->module, address, value, sizeof *value))
        return 0;
    *value = word;
    target->stack_reads++;
    return target->view == NULL && address > UINTPTR_MAX / 2 ? 0 : -UNW_EINVAL;
}

static int access_reg(unw_addr_space_t space, unw_regnum_t number, unw_word_t *value, int write,
                      void *argument)
{
    const struct target *target = argument;

    (void)space;
    if (write || number < 0 || number >= ARCH_REGISTERS ||
        !(target->registers->known >> number & 1))
        return -UNW_EBADREG;

    *value = target->registers->value[number];
    return 0;
}

static bool find_functions(void *handle)
{
    bool all = true;

#define FIND(symbol)                                                                               \
    library.symbol = (__typeof__(library.symbol))pmcsdk_find_function(handle, AS_TEXT(symbol));    \
    all &= library.symbol != NULL;
    FUNCTIONS(FIND)
    return all;
}

int pmcsdk_libunwind_load(struct error *error)
{
    static unw_accessors_t accessors = {.find_proc_info = find_proc_info,
                                        .put_unwind_info = put_unwind_info,
                                        .get_dyn_info_list_addr = get_dyn_info_list_addr,
                                        .access_mem = access_mem,
                                        .access_reg = access_reg};

    if (library.space != NULL)
        return 0;
    void *handle = dlopen(ARCH_LIBUNWIND, RTLD_NOW | RTLD_LOCAL);
    if (handle == NULL || !find_functions(handle)) {
        const char *why = dlerror();
        return pmcsdk_fail(error, ELIBACC, "cannot load libunwind (%s); install libunwind8",
                           why != NULL ? why : ARCH_LIBUNWIND);
    }
    library.space = library.unw_create_addr_space(&accessors, 0);
    if (library.space == NULL)
        return pmcsdk_fail(error, ENOMEM, "out of memory while setting up libunwind");

    /* The first cursor makes libunwind open a pipe, which only its local API uses. Here that
     * happens on the caller's thread, where it cannot race with the host's own use of
     * descriptors. */
    const struct registers none = {.known = 0};
    struct target nothing = {.registers = &none};
    unw_cursor_t cursor;
    library.unw_init_remote(&cursor, library.space, &nothing);
    return 0;
}

/* A mark is a register value that is in no mapping and far from every other mark, so that an
 * address computed from it shows which register it came from. */
static struct registers marks(uintptr_t pc, uintptr_t low_bits)
{
    struct registers registers = {.known = UINT64_MAX};

    for (uintptr_t i = 0; i < ARCH_REGISTERS; i++)
        registers.value[i] = ~(UINTPTR_MAX / 2) + (i + 1) * (UINTPTR_MAX / 256 + 1) + low_bits;
    registers.value[ARCH_PC] = pc;
    return registers;
}

/* How many words below `base` a register was saved: 0 if it was left alone, -1 if neither. */
static int64_t words_below(const unw_save_loc_t *saved, int number, uintptr_t base)
{
    if (saved->type == UNW_SLT_REG)
        return saved->u.regnum == number ? 0 : -1;
    const uintptr_t bytes = base - saved->u.addr, words = bytes / sizeof(uintptr_t);
    return saved->type == UNW_SLT_MEMORY && bytes % sizeof(uintptr_t) == 0 && words >= 1 &&
                   words <= RULE_MAX_WORDS
               ? (int64_t)words
               : -1;
}

/* Applies one row of a table to marked registers, and reads the rule off the result. */
static unwind_rule try_row(struct loaded_reader *module, void *row, uintptr_t pc,
                           uintptr_t low_bits, bool *depends_on_pc)
{
    const struct registers registers = marks(pc, low_bits);
    struct target target = {.module = module, .registers = &registers};
    unw_save_loc_t return_address, fp;
    unw_cursor_t cursor;
    unw_word_t base = 0;

    library.unw_init_remote(&cursor, library.space, &target);

    if (library.unw_apply_reg_state(&cursor, row) < 0)
        return plain_rule(RULE_COMPLEX);
    /* Any other read is of an expression, which may use the program counter. */
    *depends_on_pc |= target.reads > target.stack_reads;
    library.unw_get_reg(&cursor, ARCH_SP, &base);
    library.unw_get_save_loc(&cursor, ARCH_PC, &return_address);
    library.unw_get_save_loc(&cursor, ARCH_FP, &fp);
    if (return_address.type == UNW_SLT_NONE)
        return plain_rule(RULE_ROOT);

    const int64_t return_words = words_below(&return_address, ARCH_PC, base);
    const int64_t fp_words = words_below(&fp, ARCH_FP, base);
    /* The one read of the stack is for the return address; any other was to find the base. */
    for (int from_fp = 0;
         from_fp <= 1 && target.stack_reads == 1 && return_words > 0 && fp_words >= 0; from_fp++) {
        const intptr_t offset = (intptr_t)(base - registers.value[from_fp ? ARCH_FP : ARCH_SP]);

        if (offset >= -RULE_MAX_OFFSET && offset <= RULE_MAX_OFFSET)
            return make_rule(from_fp ? RULE_FROM_FP : RULE_FROM_SP, offset, (uint64_t)return_words,
                             (uint64_t)fp_words);
    }
    return plain_rule(RULE_COMPLEX);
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
    unw_cursor_t cursor;
    uintptr_t low, high;
    rule_visitor *visit;
    void *argument;
};

static int visit_row(void *argument, void *row, size_t row_bytes, unw_word_t start, unw_word_t end)
{
    struct row_walk *walk = argument;
    const bool is_signal = library.unw_is_signal_frame(&walk->cursor) > 0;

    (void)row_bytes;
    end = min_u64(end, walk->high);
    for (uintptr_t pc = max_u64(start, walk->low), next; pc < end; pc = next) {
        bool depends_on_pc = false; /* as the one row for a whole PLT does */
        const unwind_rule rule = is_signal ? plain_rule(RULE_SIGNAL)
                                           : rule_of_row(walk->module, row, pc, &depends_on_pc);

        next = depends_on_pc && rule_kind_of(rule) != RULE_COMPLEX ? pc + 1 : end;
        walk->visit(walk->argument, pc, next, rule);
    }
    return start < walk->high ? 0 : -UNW_ESTOPUNWIND;
}

void pmcsdk_libunwind_each_rule(struct loaded_reader *module, uintptr_t pc, uintptr_t low,
                                uintptr_t high, rule_visitor *visit, void *argument)
{
    const struct registers registers = marks(pc, 0);
    struct target target = {.module = module, .registers = &registers};
    struct row_walk walk = {
        .module = module, .low = low, .high = high, .visit = visit, .argument = argument};

    if (library.unw_init_remote(&walk.cursor, library.space, &target) == 0)
        library.unw_reg_states_iterate(&walk.cursor, visit_row, &walk);
}

bool pmcsdk_libunwind_step(struct loaded_reader *module, struct stack_view *view,
                           struct registers *registers)
{
    struct target target = {.module = module, .registers = registers, .view = view};
    struct registers caller = {.known = 0};
    unw_cursor_t cursor;

    if (library.unw_init_remote(&cursor, library.space, &target) != 0 ||
        library.unw_step(&cursor) < 0 || !target.described)
        return false;
    for (int i = 0; i < ARCH_REGISTERS; i++) {
        unw_word_t value = 0;

        caller.known |= (uint64_t)(library.unw_get_reg(&cursor, i, &value) == 0) << i;
        caller.value[i] = value;
    }
    if (!(caller.known >> ARCH_PC & 1))
        return false;
    if (library.unw_is_signal_frame(&cursor) <= 0)
        caller.value[ARCH_PC]--;
    *registers = caller;
    return true;
}
