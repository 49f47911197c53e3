#include "src/capture/live_stack.h"

#include "src/arch/arch.h"
#include "src/base/which_libc.h"
#include "src/kern_iface/peek.h"

#include <sys/auxv.h>

/* Bounds the time of one call; a later one goes on from there. */
enum { PAGES_PER_CALL = 64 };

/* Some address near the top of the main thread's stack. */
#if LIBC_IS_MUSL
#define MAIN_STACK_END getauxval(AT_RANDOM)
#else
extern void *__libc_stack_end;
#define MAIN_STACK_END ((uintptr_t)__libc_stack_end)
#endif

struct stack_bounds pmcsdk_stack_bounds(bool is_main_thread, size_t size)
{
    const uintptr_t top =
        round_up(is_main_thread ? MAIN_STACK_END : arch_thread_pointer(), MIN_PAGE_BYTES);

    /* The kernel maps nothing within 128 MiB of the main stack. A wrong guess costs only speed. */
    if (size == 0)
        size = is_main_thread ? 64 * MIB : 8 * MIB;
    return (struct stack_bounds){.top = top, .tested = top, .floor = excess(top, size)};
}

void pmcsdk_stack_test_down_to(struct stack_bounds *bounds, uintptr_t address)
{
    uintptr_t tested = bounds->tested;

    for (int i = 0; i < PAGES_PER_CALL && address < tested && address >= bounds->floor; i++) {
        if (tested - MIN_PAGE_BYTES >= bounds->floor && pmcsdk_page_is_readable(tested - 1))
            STORE(bounds->tested, tested -= MIN_PAGE_BYTES, RELAXED);
        else
            bounds->floor = tested;
    }
}

static bool show_own_stack(struct live_view *live, uintptr_t address)
{
    if (!stack_contains(live->bounds, address))
        return false;
    live->view.start = round_down(address, MIN_PAGE_BYTES);
    live->view.bytes = live->bounds->top - live->view.start;
    live->view.shift = 0;
    return true;
}

/* Only the stack pointer may extend the tested part; any other address could be junk. */
static void move(struct stack_view *view, uintptr_t address)
{
    struct live_view *live = (struct live_view *)view;

    if (address >= live->bounds->tested && show_own_stack(live, address))
        return;
    view->start = address;
    view->bytes = pmcsdk_peek(live->piece, address, sizeof live->piece);
    view->shift = (uintptr_t)live->piece - address;
}

void pmcsdk_live_view_open(struct live_view *live, struct stack_bounds *bounds, uintptr_t sp)
{
    live->view = (struct stack_view){.move = move};
    live->bounds = bounds;
    show_own_stack(live, sp);
}
