#include "src/unwind/proof.h"

#include "src/base/warnings.h"
#include "src/unwind/learn.h"

#include <ucontext.h>

enum { KNOWN_FRAMES = 3 };

struct trial {
    struct rule_cache *rules;
    uintptr_t stack_end;
    uintptr_t returns[KNOWN_FRAMES]; /* innermost first */
    struct unwind_cursor cursor;
    struct stack stack;
    bool has_read_table;
};

static void note_rule(void *argument, uintptr_t start, uintptr_t end, unwind_rule rule)
{
    (void)start, (void)end;
    ((struct trial *)argument)->has_read_table |= rule_is_ordinary(rule);
}

/* Some ports can get through simple frames by reading their code, so the walk alone does not show
 * that libunwind works. One whose tables are in a format of its own does not need it to. */
static void walk(void *argument)
{
    struct trial *trial = argument;
    struct stack_view view = {.start = trial->cursor.sp,
                              .bytes = trial->stack_end - trial->cursor.sp};
    const uintptr_t pc = trial->cursor.pc;
    struct loaded_reader module = {.placement = pmcsdk_address_map_at(pc)};
    struct registers registers;

    if (module.placement != NULL)
        pmcsdk_libunwind_each_rule(&module, pc, pc, pc + 1, note_rule, trial);
    registers_from_cursor(&registers, &trial->cursor);
    pmcsdk_unwind_slowly(trial->rules, &view, &registers, UINT64_MAX, &trial->stack);
}

/* Each of these notes its return address last, so that its call cannot become a jump. */
__attribute__((noinline)) static void inner(struct trial *trial)
{
    ucontext_t context = {0};

    ARCH_GET_CONTEXT(&context);
    trial->cursor = cursor_from_context(&context);
    trial->cursor.pc = arch_call_address(trial->cursor.pc);
    trial->cursor.link = 0;
    pmcsdk_address_map_pinned(walk, trial);
    trial->returns[0] = (uintptr_t)__builtin_return_address(0);
}

/* Asking for its frame's address gives this one a frame pointer, which is another kind of rule. */
__attribute__((noinline)) static void middle(struct trial *trial)
{
    __asm__ volatile("" : : "r"(__builtin_frame_address(0)));
    inner(trial);
    trial->returns[1] = (uintptr_t)__builtin_return_address(0);
}

__attribute__((noinline)) static void outer(struct trial *trial)
{
    middle(trial);
    trial->returns[2] = (uintptr_t)__builtin_return_address(0);
}

static bool walks_own_stack(struct rule_cache *rules)
{
    struct trial trial = {.rules = rules, .stack_end = (uintptr_t)__builtin_dwarf_cfa()};

    outer(&trial);
    for (uint32_t i = 0; i < KNOWN_FRAMES; i++)
        if (i + 1 >= trial.stack.depth ||
            trial.stack.frames[i + 1] != arch_call_address(trial.returns[i]))
            return false;
    return trial.has_read_table || ARCH_TABLE_SEGMENT != 0;
}

void pmcsdk_prove_unwinder(struct rule_cache *rules)
{
    static bool is_proven;

    is_proven = is_proven || walks_own_stack(rules);
    if (!is_proven)
        pmcsdk_warn(WARN_UNWINDER,
                    "the unwinder failed its trial on a stack of our own, so callers may be "
                    "missing or wrong; check that " ARCH_LIBUNWIND " is libunwind 1.3 to 1.8, and "
                    "that the program has its unwind tables");
}
