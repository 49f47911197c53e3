/* Wrappers for calls that change the whole process. */
#include "src/capture/waits.h"
#include "src/kern_iface/libc.h"
#include "src/kern_iface/own_thread.h"
#include "src/kern_iface/privileges.h"
#include "src/kern_iface/proc.h"
#include "src/modules/address_map.h"
#include "src/producers/wall/wall.h"
#include "src/runtime/life_cycle.h"
#include "src/runtime/loading.h"
#include "src/runtime/service.h"

#include <dlfcn.h>
#include <errno.h>
#include <grp.h>
#include <linux/nsfs.h>
#include <linux/sched.h>
#include <pthread.h>
#include <sched.h>
#include <unistd.h>

static bool is_active(void)
{
    return !pmcsdk_wrappers_stand_by() && pmcsdk_life_is_running();
}

/* A handler of the host's that forked or exited meanwhile would wait for the map's lock. */
static void tell_address_map(const void *closed)
{
    const int host_errno = errno;
    const signal_set mask = sys_mask(SIG_BLOCK, ALL_SIGNALS);

    if (closed == NULL)
        pmcsdk_address_map_before_unload();
    else
        pmcsdk_address_map_after_unload(closed);
    sys_mask(SIG_SETMASK, mask);
    errno = host_errno;
}

/* dlopen() is not wrapped, because it searches the run path of its caller. */
PMCSDK_API int dlclose(void *handle)
{
    if (!is_active())
        return NEXT(dlclose)(handle);
    tell_address_map(NULL);
    const int result = NEXT(dlclose)(handle);
    tell_address_map(handle);
    return result;
}

/* Shells and forked workers end this way. */
PMCSDK_API void _exit(int status)
{
    if (!pmcsdk_wrappers_stand_by())
        pmcsdk_life_end_abruptly();
    NEXT(_exit)(status);
    __builtin_unreachable();
}

/* ---- Calls that our thread would get in the way of ---- */

struct pause {
    bool paused;
    int cancel_state;
};

static struct pause pause_if(bool needed)
{
    const int host_errno = errno;
    struct pause pause = {false, 0};

    if (needed) {
        pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &pause.cancel_state);
        pause.paused = pmcsdk_life_pause();
        if (!pause.paused)
            pthread_setcancelstate(pause.cancel_state, NULL);
    }
    errno = host_errno;
    return pause;
}

static int resume(struct pause pause, int result)
{
    const int host_errno = errno;

    if (pause.paused) {
        pmcsdk_life_resume();
        pthread_setcancelstate(pause.cancel_state, NULL);
    }
    errno = host_errno;
    return result;
}

/* A thread whose children would be in another of these than itself can start no thread. */
#define FOR_CHILDREN (CLONE_NEWPID | CLONE_NEWTIME)

static void do_nothing(void *unused)
{
    (void)unused;
}

/* Our threads are started anew in order to follow the caller into its namespaces, unless they could
 * not be. The kernel refuses some calls to a process that has more than one thread. */
static struct pause pause_for_namespaces(bool needs_lone_thread)
{
    const int host_errno = errno;
    struct own_thread trial = {.name = "pmcsdk-probe", .body = do_nothing};
    int cancel_state;

    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    const bool is_needed = needs_lone_thread || pmcsdk_own_thread_finish(&trial) == 0;
    pthread_setcancelstate(cancel_state, NULL);
    errno = host_errno;
    return pause_if(is_needed);
}

/* The namespaces for children come last, when our threads are back. */
PMCSDK_API int unshare(int flags)
{
    const int first = flags & ~FOR_CHILDREN, last = flags & FOR_CHILDREN;
    const int for_lone_threads = CLONE_NEWUSER | CLONE_THREAD | CLONE_SIGHAND | CLONE_VM;

    if (!is_active() || first == 0)
        return NEXT(unshare)(flags);
    const struct pause pause = pause_for_namespaces((first & for_lone_threads) != 0);
    const int result = resume(pause, NEXT(unshare)(first));
    return result == 0 && last != 0 ? NEXT(unshare)(last) : result;
}

/* As in unshare(), the children's namespace comes last. Only a pidfd can have several types, and a
 * time namespace is entered at once. */
PMCSDK_API int setns(int fd, int type)
{
    const long types = type != 0 || !is_active() ? type : SYS(ioctl, fd, NS_GET_NSTYPE);
    const int last = (int)types & CLONE_NEWPID;
    const int for_lone_threads = CLONE_NEWUSER | CLONE_NEWNS | CLONE_NEWTIME;

    if (!is_active() || types <= 0 || types == CLONE_NEWPID)
        return NEXT(setns)(fd, type);
    const struct pause pause = pause_for_namespaces((types & for_lone_threads) != 0);
    const int result = resume(pause, NEXT(setns)(fd, type & ~last));
    return result == 0 && last != 0 ? NEXT(setns)(fd, last) : result;
}

/* glibc repeats a change of ids on every thread, and aborts if they fare differently. They do if
 * the host has changed the capabilities of its own thread alone, as setpriv and libcap-ng do. */
static bool credentials_differ(void)
{
    struct privileges hosts, ours;

    return !pmcsdk_privileges_of(0, &hosts) || hosts.secure_bits != 0 ||
           !pmcsdk_privileges_of(pmcsdk_service_tid(), &ours) ||
           !pmcsdk_privileges_are_equal(&hosts, &ours);
}

static struct pause pause_for_new_ids(void)
{
    if (!is_active())
        return pause_if(false);
    pmcsdk_wall_before_new_ids();
    const struct pause pause = pause_if(credentials_differ());
    pmcsdk_wall_after_new_ids();
    return pause;
}

static int resume_with_new_ids(struct pause pause, int result)
{
    const int host_errno = errno;

    if (is_active())
        pmcsdk_waits_follow_privileges();
    errno = host_errno;
    return resume(pause, result);
}

#define ID_WRAPPER(name, parameters, arguments)                                                    \
    PMCSDK_API int name parameters                                                                 \
    {                                                                                              \
        const struct pause pause = pause_for_new_ids();                                            \
        return resume_with_new_ids(pause, NEXT(name) arguments);                                   \
    }

ID_WRAPPER(setuid, (uid_t id), (id))
ID_WRAPPER(setgid, (gid_t id), (id))
ID_WRAPPER(seteuid, (uid_t id), (id))
ID_WRAPPER(setegid, (gid_t id), (id))
ID_WRAPPER(setreuid, (uid_t real, uid_t effective), (real, effective))
ID_WRAPPER(setregid, (gid_t real, gid_t effective), (real, effective))
ID_WRAPPER(setresuid, (uid_t real, uid_t effective, uid_t saved), (real, effective, saved))
ID_WRAPPER(setresgid, (gid_t real, gid_t effective, gid_t saved), (real, effective, saved))
ID_WRAPPER(setgroups, (size_t count, const gid_t *groups), (count, groups))
ID_WRAPPER(initgroups, (const char *user, gid_t group), (user, group))

/* _Fork() skips the fork handlers, so that it can be called from a signal handler; and the child of
 * a process with threads may only make signal-safe calls, which creating our thread is not. So the
 * child starts its own profile at once only if the host has one thread and no signal blocked, as it
 * would have in a handler. Any other starts it at its first call of the API or of
 * pthread_create(). */
PMCSDK_API pid_t _Fork(void)
{
    const struct pause pause =
        pause_if(is_active() && sys_mask(SIG_BLOCK, 0) == 0 &&
                 pmcsdk_proc_thread_count() <= 1 + pmcsdk_own_thread_count());
    const bool alone = pause.paused && pmcsdk_proc_thread_count() == 1;
    const pid_t child = NEXT(_Fork)();

    if (child != 0 || !pause.paused)
        return resume(pause, child);
    pmcsdk_life_resume_in_child(alone);
    pthread_setcancelstate(pause.cancel_state, NULL);
    return 0;
}
