#include "src/kern_iface/kernel.h"

#include "src/kern_iface/sys.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/utsname.h>
#include <unistd.h>

/* A sandbox such as gVisor may claim any version, but has no perf events. Mistaking a real kernel
 * for a sandbox costs only time. */
bool pmcsdk_timers_wait_for_user_mode(void)
{
    struct utsname kernel;
    char *rest;

    if (ARCH_TIMER_TASK_WORK_SINCE == 0 || uname(&kernel) != 0)
        return false;
    const unsigned long major = strtoul(kernel.release, &rest, 10);
    const unsigned long minor = *rest == '.' ? strtoul(rest + 1, NULL, 10) : 0;

    return major * 100 + minor + 1 > ARCH_TIMER_TASK_WORK_SINCE &&
           SYS(faccessat, AT_FDCWD, "/proc/sys/kernel/perf_event_paranoid", F_OK) == 0;
}
