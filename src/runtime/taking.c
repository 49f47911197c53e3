#include "src/runtime/taking.h"

#include "src/capture/registry.h"
#include "src/kern_iface/own_thread.h"
#include "src/profile/readable.h"

#include <errno.h>

void pmcsdk_taking_fail(struct taking *taking, int result, const struct error *error)
{
    if (taking->result == 0 && result != 0) {
        taking->result = result;
        *taking->error = *error;
    }
}

void pmcsdk_taking_lacks_memory(struct taking *taking)
{
    struct error error;

    pmcsdk_fail(&error, ENOMEM, "out of memory while making the report; the profile is kept");
    pmcsdk_taking_fail(taking, -ENOMEM, &error);
}

static bool take_snapshot(struct taking *taking)
{
    struct arena scratch = {0};

    pmcsdk_collector_read(&scratch, taking->snapshot.detail != SNAPSHOT_SUMS, pmcsdk_snapshot_take,
                          &taking->snapshot);
    pmcsdk_arena_clear(&scratch);
    pmcsdk_snapshot_finish(&taking->snapshot, &taking->profile, &taking->arena);
    if (taking->arena.failed)
        pmcsdk_taking_lacks_memory(taking);
    return !taking->arena.failed;
}

static void second_stage(void *argument)
{
    struct taking *taking = argument;

    pmcsdk_make_names_readable(&taking->profile, taking->demangle, &taking->arena);
    if (taking->arena.failed)
        pmcsdk_taking_lacks_memory(taking);
    else
        taking->use(taking);
}

static void first_stage(void *argument)
{
    struct taking *taking = argument;

    if (!(taking->collect != NULL ? taking->collect : take_snapshot)(taking))
        return;
    taking->needs_demangler = pmcsdk_has_mangled_names(&taking->profile);
    if (!taking->needs_demangler)
        second_stage(taking);
}

static void run_stage(void (*stage)(void *), struct taking *taking)
{
    const int result =
        taking->is_on_own_thread ? 0 : pmcsdk_own_thread_run("pmcsdk-dump", stage, taking);

    if (taking->is_on_own_thread || (result != 0 && pmcsdk_own_thread_is_caller()))
        stage(taking);
    else if (result != 0)
        taking->result =
            pmcsdk_fail(taking->error, -result,
                        "cannot start a thread to write the report: %s; the profile is kept",
                        pmcsdk_errno_text(-result));
}

int pmcsdk_taking_run(struct taking *taking)
{
    if (!taking->is_on_own_thread) /* which lacks the counters' descriptors */
        pmcsdk_threads_read_totals();
    run_stage(first_stage, taking);
    /* Here and not on that thread: we may be in a destructor, holding the loader's lock. */
    if (taking->needs_demangler) {
        taking->demangle = pmcsdk_find_demangler();
        run_stage(second_stage, taking);
    }
    pmcsdk_arena_clear(&taking->arena);
    return taking->result;
}
