#include "src/runtime/errand.h"

#include "src/kern_iface/sync.h"

#include <errno.h>
#include <limits.h>

#define PATIENCE_NS (5 * NS_PER_S)
#define GLANCE_NS (10 * NS_PER_MS)

/* The one who moves it out of FREE or ASKED owns the rest. */
enum state { FREE, BEING_ASKED, ASKED, RUNNING, DONE };

static struct {
    uint32_t state;
    errand_body *body;
    void *argument;
    struct error *error;
    int result;
} errand;

static bool move(enum state from, enum state to)
{
    uint32_t expected = from;
    return COMPARE_AND_SWAP(errand.state, &expected, to);
}

static void set_state(enum state state)
{
    STORE(errand.state, state, RELEASE);
    sys_wake(&errand.state, INT_MAX);
}

int pmcsdk_errand_run(errand_body *body, void *argument, bool (*gives_up)(void),
                      struct error *error)
{
    const uint64_t deadline_ns = sys_now_ns() + PATIENCE_NS;

    for (bool has_asked = false;;) {
        if (!has_asked && (has_asked = move(FREE, BEING_ASKED))) {
            errand.body = body;
            errand.argument = argument;
            errand.error = error;
            STORE(errand.state, ASKED, RELEASE);
        }
        const uint32_t state = LOAD(errand.state, ACQUIRE);

        if (has_asked && state == DONE)
            break;
        if ((gives_up() || sys_now_ns() > deadline_ns) && (!has_asked || move(ASKED, FREE)))
            return pmcsdk_fail(error, EBUSY,
                               "the profiler is stopping, or its thread is held up; nothing has "
                               "changed");
        if (state == ASKED)
            pmcsdk_doorbell_ring();
        if (state != FREE)
            sys_wait(&errand.state, state, GLANCE_NS);
    }
    const int result = errand.result;

    set_state(FREE);
    return result;
}

bool pmcsdk_errand_is_due(void)
{
    return LOAD(errand.state, RELAXED) == ASKED;
}

void pmcsdk_errand_serve(void)
{
    if (!move(ASKED, RUNNING))
        return;
    errand.result = errand.body(errand.argument, errand.error);
    set_state(DONE);
}

void pmcsdk_errand_forget(void)
{
    errand.state = FREE;
}
