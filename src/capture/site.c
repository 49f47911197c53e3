#include "src/capture/site.h"

#include "src/capture/slots.h"
#include "src/capture/tick_rate.h"

#include <string.h>
#include <sys/prctl.h>

/* Our own frames and the allocator's are among so many. */
enum { INNER_FRAMES = 16 };

#define NAME_INTERVAL_NS (200 * NS_PER_US)

/* Each is mapped when it is first claimed. */
static void *finders[SLOT_COUNT];
static struct slots slots;

uint32_t pmcsdk_allocator_frames(const struct stack *stack,
                                 const uintptr_t callers[1 + OUTER_CALLERS])
{
    uint32_t count = stack->depth;

    for (uint32_t i = 0; i < min_u64(stack->depth, INNER_FRAMES); i++)
        for (size_t c = 0; c < 1 + OUTER_CALLERS; c++)
            count = stack->frames[i] == callers[c] ? i : count;
    return count;
}

/* In a burst of samples, the system call would be a good part of their cost. */
static struct thread_name thread_name_now(void)
{
    static THREAD_LOCAL struct {
        uint64_t ticks;
        struct thread_name name;
    } last;
    const uint64_t ticks = pmcsdk_inline_ticks();

    if (ticks - last.ticks > ticks_in(NAME_INTERVAL_NS)) {
        SYS(prctl, PR_GET_NAME, last.name.text);
        last.ticks = ticks;
    }
    return last.name;
}

/* Until it is finished, a stack keeps the frames that it has, in case it never is. */
static void spell_key(struct site_finder *finder, enum unwind_stop stop, uintptr_t caller)
{
    const struct label_text *labels = &finder->context.labels;
    struct site_key *key = memset(&finder->key, 0, sizeof *key);
    struct stack *stack = &finder->stack;

    finder->callers[0] = arch_call_address(caller);
    for (size_t i = 0; i < OUTER_CALLERS; i++)
        finder->callers[1 + i] = arch_call_address(pmcsdk_inline_heap_thread_1.outer_callers[i]);
    const uint32_t hidden = pmcsdk_allocator_frames(stack, finder->callers);
    const uintptr_t *frames = hidden < stack->depth ? stack->frames + hidden : finder->callers;

    key->generation = rule_cache_generation(pmcsdk_rules);
    key->thread_name = thread_name_now();
    key->scope_path = finder->context.scope_path;
    key->stop = hidden < stack->depth || can_be_finished(stop) ? stop : UNWIND_NO_RULE;
    key->depth = (uint16_t)max_u64(stack->depth - hidden, 1);
    key->label_bytes = (uint16_t)labels->bytes;
    memcpy(mempcpy(finder->rest_of_key, frames, key->depth * sizeof *frames), labels->text,
           labels->bytes);
}

/* A thread without a state has its stack read through the kernel. */
static void look_at_thread(struct site_finder *finder)
{
    struct thread_state *self = this_thread();

    finder->bounds = self != NULL ? &self->bounds : &finder->no_bounds;
    pmcsdk_live_view_open(&finder->live, finder->bounds, finder->cursor.sp);
    finder->context.scope_path =
        self != NULL ? scope_tree_path_at(&self->scopes, finder->cursor.sp) : NO_PATH;
    pmcsdk_labels_copy(self != NULL ? LOAD(self->scopes.labels, RELAXED) : NULL, finder->bounds,
                       finder->cursor.sp, &finder->context.labels);
}

static struct site_finder *claim_finder(void)
{
    const int number = slots_claim(&slots);
    struct site_finder *finder = number >= 0 ? map_once(&finders[number], sizeof *finder) : NULL;

    if (finder != NULL)
        finder->number = (unsigned)number;
    else if (number >= 0)
        slots_free(&slots, (unsigned)number);
    return finder;
}

static __attribute__((noinline)) void walk_and_use(struct site_finder *finder, uintptr_t caller,
                                                   site_user *use, void *argument)
{
    finder->cursor = cursor_from_context(&finder->registers);
    look_at_thread(finder);
    finder->stack.depth = 0;
    spell_key(finder,
              pmcsdk_unwind(pmcsdk_rules, &finder->live.view, &finder->cursor, &finder->stack),
              caller);
    use(finder, argument);
}

void pmcsdk_site_find(uintptr_t caller, site_user *use, void *argument)
{
    struct site_finder *volatile finder = claim_finder();

    if (finder == NULL) {
        use(NULL, argument);
        return;
    }
    ARCH_GET_CONTEXT(&finder->registers);
    walk_and_use(finder, caller, use, argument);
    slots_free(&slots, finder->number);
}

void pmcsdk_site_finders_forget(void)
{
    slots.claimed = 0;
}
