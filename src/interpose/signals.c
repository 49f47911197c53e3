/* Wrappers that share signals with the host. Like the functions they wrap, they are signal-safe. */
#include "src/signals/signals.h"
#include "src/capture/masks.h"
#include "src/capture/thread.h"
#include "src/kern_iface/libc.h"
#include "src/runtime/loading.h"
#include "src/signals/shield.h"

#include <pthread.h>
#include <sys/signalfd.h>
#include <unistd.h>

/* ---- Masks ---- */

static int change_mask(__typeof__(&sigprocmask) next, int how, const sigset_t *set, sigset_t *old)
{
    sigset_t settled;

    if (pmcsdk_wrappers_stand_by())
        return next(how, set, old);
    if (set != NULL) {
        settled = *set;
        set_signals_in(&settled, pmcsdk_signals_note_mask(how, signals_in(set)));
    }
    const int result = next(how, set != NULL ? &settled : NULL, old);
    if (result == 0 && old != NULL)
        set_signals_in(old, pmcsdk_mask_as_host_sees(signals_in(old)));
    return result;
}

PMCSDK_API int pthread_sigmask(int how, const sigset_t *set, sigset_t *old)
{
    return change_mask(NEXT(pthread_sigmask), how, set, old);
}

PMCSDK_API int sigprocmask(int how, const sigset_t *set, sigset_t *old)
{
    return change_mask(NEXT(sigprocmask), how, set, old);
}

PMCSDK_API int signalfd(int fd, const sigset_t *set, int flags)
{
    if (!pmcsdk_wrappers_stand_by())
        pmcsdk_signals_note_wait(signals_in(set));
    return NEXT(signalfd)(fd, set, flags);
}

/* ---- Handlers ---- */

PMCSDK_API int sigaction(int signo, const struct sigaction *action, struct sigaction *old)
{
    return pmcsdk_wrappers_stand_by() ? NEXT(sigaction)(signo, action, old)
                                      : pmcsdk_shield_set_action(signo, action, old);
}

static sighandler_t set_handler(__typeof__(&signal) next, int signo, sighandler_t handler,
                                unsigned flags)
{
    const struct sigaction action = {.sa_handler = handler, .sa_flags = (int)flags};
    struct sigaction old;

    if (handler != SIG_ERR && !pmcsdk_wrappers_stand_by() &&
        pmcsdk_signals_set_action(signo, &action, &old))
        return old.sa_handler;
    return next(signo, handler);
}

PMCSDK_API sighandler_t signal(int signo, sighandler_t handler)
{
    return set_handler(NEXT(signal), signo, handler, SA_RESTART);
}

/* What signal() means in strict ISO C. */
#if !LIBC_IS_MUSL
PMCSDK_API sighandler_t __sysv_signal(int signo, sighandler_t handler)
{
    return set_handler(NEXT(__sysv_signal), signo, handler, SA_RESETHAND | SA_NODEFER);
}
#endif

/* ---- Alternate stacks ---- */

/* The host never sees ours: runtimes install their own only where they find none. Ours comes back
 * when the host's is removed, and stands in for one that is too small for our signal. */
static int change_altstack(const stack_t *wanted, stack_t *old)
{
    struct thread_state *self = this_thread();
    stack_t before = {0}, now = {0};

    if (pmcsdk_wrappers_stand_by())
        return NEXT(sigaltstack)(wanted, old);
    if (wanted != NULL && (wanted->ss_flags & SS_DISABLE) == 0) {
        STORE(pmcsdk_capture.host_has_altstack, true, RELAXED);
        pmcsdk_shield_handlers(false);
    }

    const signal_set mask = sys_mask(SIG_BLOCK, ALL_SIGNALS);
    const int result = NEXT(sigaltstack)(wanted, &before);
    if (result == 0 && self != NULL && before.ss_sp == self->own_altstack.ss_sp) {
        const int on_it = before.ss_flags & SS_ONSTACK;

        before = self->hidden_altstack;
        before.ss_flags |= before.ss_size != 0 ? on_it : 0;
    }
    if (result == 0 && self != NULL && wanted != NULL && self->tid == sys_gettid() &&
        SYS(sigaltstack, NULL, &now) == 0 && pmcsdk_thread_choose_altstack(self, &now))
        SYS(sigaltstack, &now, NULL);
    sys_mask(SIG_SETMASK, mask);
    if (result == 0 && old != NULL)
        *old = before;
    return result;
}

/* A sanitizer calls this while it sets itself up, when no code that it has instrumented can run. */
PMCSDK_API __attribute__((no_sanitize("address", "thread"))) int sigaltstack(const stack_t *wanted,
                                                                             stack_t *old)
{
    return pmcsdk_is_loaded ? change_altstack(wanted, old)
                            : (int)syscall(SYS_sigaltstack, wanted, old);
}
