/* A CPU whose registers hold formulas instead of numbers.
 *
 * Much code has no unwind table: PLT stubs, some vDSOs, musl, and on ARM most of C. Running it on
 * this machine until it returns shows where its caller's frame is. A port supplies the instructions
 * that move the stack pointer, a frame pointer or the return address. It may pass over any other,
 * since code that changes one of those registers in some other way must also restore it. */
#pragma once

#include "src/arch/arch.h"

enum { MACHINE_STORES = 24, NO_ORIGIN = 255 };

/* What register `origin` held at the start, plus `offset`; or the word at that address. */
struct formula {
    int32_t offset;
    uint8_t origin;
    bool is_loaded;
};

/* The module that is being read. */
struct machine_code {
    bool (*read)(void *object, uintptr_t address, void *out, size_t bytes);
    void *object;
    uintptr_t table; /* its ARCH_TABLE_SEGMENT */
    size_t table_bytes;
};

struct machine {
    const struct machine_code *code;
    uintptr_t pc, target;
    struct formula registers[ARCH_REGISTERS];
    unsigned store_count;
    struct {
        struct formula address, content;
    } stores[MACHINE_STORES];
};

enum flow {
    FLOW_NEXT,
    FLOW_JUMP,   /* to `target` */
    FLOW_BRANCH, /* perhaps to `target` */
    FLOW_CALL,
    FLOW_RETURN, /* to the address in register ARCH_PC; or a tail call that will return there */
    FLOW_EXIT,   /* the thread ends */
    FLOW_LOST,
};

/* Runs the instruction at `pc`, and moves `pc` past it. */
enum flow pmcsdk_arch_execute(struct machine *machine);

#if ARCH_TABLE_SEGMENT != 0
/* Returns from the function that holds `pc` as its table says, which is right at any call. Leaves
 * the machine spoilt if that fails. */
bool pmcsdk_arch_apply_table(struct machine *machine, uintptr_t pc);
#else
static inline bool pmcsdk_arch_apply_table(struct machine *machine, uintptr_t pc)
{
    (void)machine, (void)pc;
    return false;
}
#endif

#if ARCH_TABLE_SEGMENT != 0 || ARCH_KNOWS_LENGTHS
/* Whether the instruction at `pc` looks like a prologue's first push. */
bool pmcsdk_arch_begins_frame(const struct machine *machine, uintptr_t pc);
#else
static inline bool pmcsdk_arch_begins_frame(const struct machine *machine, uintptr_t pc)
{
    (void)machine, (void)pc;
    return false;
}
#endif

/* Up to 8 bytes of the module, as a number in the CPU's byte order; 0 if they are not there. */
static inline uint64_t code_fetch(const struct machine_code *code, uintptr_t address, size_t bytes)
{
    uint64_t value = 0;
    char *place = (char *)&value + (IS_BIG_ENDIAN ? sizeof value - bytes : 0);

    return code->read(code->object, address, place, bytes) ? value : 0;
}

static inline uint64_t machine_fetch(const struct machine *machine, uintptr_t address, size_t bytes)
{
    return code_fetch(machine->code, address, bytes);
}

static inline uint32_t bit_field(uint32_t word, unsigned lowest, unsigned count)
{
    return word >> lowest & ((1U << count) - 1);
}

static inline int32_t signed_field(uint32_t word, unsigned lowest, unsigned count)
{
    const uint32_t sign = 1U << (count - 1);
    return (int32_t)((bit_field(word, lowest, count) ^ sign) - sign);
}

static inline struct formula formula_plus(struct formula formula, int32_t amount)
{
    if (amount != 0 &&
        (formula.is_loaded || __builtin_add_overflow(formula.offset, amount, &formula.offset)))
        formula.origin = NO_ORIGIN;
    return formula;
}

static inline void machine_spoil(struct machine *machine, unsigned to)
{
    machine->registers[to].origin = NO_ORIGIN;
}

static inline void machine_add(struct machine *machine, unsigned to, unsigned from, int32_t amount)
{
    machine->registers[to] = formula_plus(machine->registers[from], amount);
}

static inline struct formula machine_word_at(const struct machine *machine, struct formula address)
{
    if (address.is_loaded || machine->store_count > MACHINE_STORES)
        address.origin = NO_ORIGIN;
    for (unsigned i = machine->store_count; address.origin != NO_ORIGIN && i-- > 0;)
        if (machine->stores[i].address.origin == address.origin &&
            machine->stores[i].address.offset == address.offset)
            return machine->stores[i].content;
    address.is_loaded = true;
    return address;
}

/* Loads or stores register `number` at `address`. Only stores to the stack are remembered. */
static inline void machine_transfer(struct machine *machine, bool is_load, unsigned number,
                                    struct formula address)
{
    if (is_load) {
        machine->registers[number] = machine_word_at(machine, address);
    } else if (address.origin == ARCH_SP && !address.is_loaded &&
               machine->store_count++ < MACHINE_STORES) {
        machine->stores[machine->store_count - 1].address = address;
        machine->stores[machine->store_count - 1].content = machine->registers[number];
    }
}

/* The address of an access at `offset` from register `base`, or after which `offset` is added. */
static inline struct formula machine_index(struct machine *machine, unsigned base, int32_t offset,
                                           bool adds_first, bool writes_back)
{
    const struct formula address = formula_plus(machine->registers[base], adds_first ? offset : 0);

    if (writes_back)
        machine_add(machine, base, base, offset);
    return address;
}

static inline void machine_pop(struct machine *machine, unsigned to)
{
    machine_transfer(machine, true, to,
                     machine_index(machine, ARCH_SP, sizeof(uintptr_t), false, true));
}

static inline enum flow machine_go(struct machine *machine, enum flow flow, uintptr_t from,
                                   int32_t distance)
{
    machine->target = from + (uintptr_t)(intptr_t)distance;
    return flow;
}

/* To the address that the function was called with, as it stands before a return or a tail call. */
static inline enum flow machine_return(struct machine *machine)
{
    if (ARCH_HAS_LINK)
        machine_add(machine, ARCH_PC, ARCH_LINK, 0);
    else
        machine_pop(machine, ARCH_PC);
    return FLOW_RETURN;
}
