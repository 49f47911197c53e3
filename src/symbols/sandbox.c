#include "src/symbols/sandbox.h"

#include "src/kern_iface/own_thread.h"
#include "src/kern_iface/proc.h"
#include "src/kern_iface/seccomp.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

static uint64_t filters_at_load;
static bool is_under_valgrind;

__attribute__((constructor(101))) static void note_surroundings(void)
{
    const char *preloads = getenv("LD_PRELOAD");

    filters_at_load = pmcsdk_proc_seccomp_filters();
    is_under_valgrind = preloads != NULL && strstr(preloads, "/vgpreload_") != NULL;
}

/* A filter that was there before the program, such as Docker's or systemd's, lets programs start.
 * One that the program has added is its own sandbox, and may kill it for trying. */
static bool may_have_own_filter(void)
{
    return pmcsdk_seccomp_is_on() &&
           (filters_at_load == 0 || pmcsdk_proc_seccomp_filters() != filters_at_load);
}

static void do_nothing(void *unused)
{
    (void)unused;
}

/* After unshare(CLONE_NEWPID) our child would be the first of the new namespace, whose end closes
 * that to the host's own children. Exactly then the kernel also refuses threads, so we try one. */
static int try_a_thread(void)
{
    struct own_thread trial = {.name = "pmcsdk-probe", .body = do_nothing};
    return pmcsdk_own_thread_finish(&trial);
}

int pmcsdk_sandbox_check(struct error *why)
{
    if (is_under_valgrind)
        return pmcsdk_fail(why, ENOTSUP, "Valgrind cannot run the helper that reads them");
    if (may_have_own_filter())
        return pmcsdk_fail(why, EPERM,
                           "a seccomp filter might kill this process for starting the helper that "
                           "reads them");
    const int result = try_a_thread();
    return result == 0
               ? 0
               : pmcsdk_fail(why, -result, "this process can start no helper to read them (%s)",
                             pmcsdk_errno_text(-result));
}
