/* Wrappers that share signals with the host. Like the functions they wrap, they are signal-safe. */
#include "src/capture/masks.h"
#include "src/capture/thread.h"
#include "src/kern_iface/libc.h"
#include "src/runtime/loading.h"
#include "src/runtime/signals.h"

#include <errno.h>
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

/* ---- Waits ---- */

static const sigset_t *noted(const sigset_t *set)
{
    if (set != NULL && !pmcsdk_wrappers_stand_by())
        pmcsdk_signals_note_wait(signals_in(set));
    return set;
}

PMCSDK_API int sigwait(const sigset_t *set, int *signo)
{
    return NEXT(sigwait)(noted(set), signo);
}

PMCSDK_API int sigwaitinfo(const sigset_t *set, siginfo_t *info)
{
    return NEXT(sigwaitinfo)(noted(set), info);
}

PMCSDK_API int sigtimedwait(const sigset_t *set, siginfo_t *info, const struct timespec *timeout)
{
    return NEXT(sigtimedwait)(noted(set), info, timeout);
}

PMCSDK_API int signalfd(int fd, const sigset_t *set, int flags)
{
    return NEXT(signalfd)(fd, noted(set), flags);
}

/* ---- Handlers ---- */

/* Some thread has an alternate stack that holds one signal, but perhaps not ours on top of that. */
static bool has_tight_altstack;

static bool shield_from_samples(struct sigaction *action)
{
    const signal_set ours = signal_bit(pmcsdk_mask_kept_open()),
                     mask = signals_in(&action->sa_mask);

    if (!LOAD(has_tight_altstack, RELAXED) || (action->sa_flags & SA_ONSTACK) == 0 ||
        (mask & ours) == ours)
        return false;
    set_signals_in(&action->sa_mask, mask | ours);
    return true;
}

static int set_action(int signo, const struct sigaction *action, struct sigaction *old)
{
    struct sigaction shielded;

    if (action != NULL) {
        shielded = *action;
        shield_from_samples(&shielded);
        action = &shielded;
    }
    return pmcsdk_signals_set_action(signo, action, old) ? 0 : NEXT(sigaction)(signo, action, old);
}

PMCSDK_API int sigaction(int signo, const struct sigaction *action, struct sigaction *old)
{
    return pmcsdk_wrappers_stand_by() ? NEXT(sigaction)(signo, action, old)
                                      : set_action(signo, action, old);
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
PMCSDK_API sighandler_t __sysv_signal(int signo, sighandler_t handler)
{
    return set_handler(NEXT(__sysv_signal), signo, handler, SA_RESETHAND | SA_NODEFER);
}

/* ---- Alternate stacks ---- */

static void note_altstack_size(size_t bytes)
{
    struct sigaction action;

    if (bytes >= 24 * KIB || EXCHANGE(has_tight_altstack, true, RELAXED))
        return;
    const int host_errno = errno;
    for (int signo = 1; signo < NSIG; signo++)
        if (set_action(signo, NULL, &action) == 0 && shield_from_samples(&action))
            set_action(signo, &action, NULL);
    errno = host_errno;
}

/* The host never sees ours: runtimes install their own only where they find none. Ours comes back
 * when the host's is removed, and stands in for one that is too small for our signal. */
static int change_altstack(const stack_t *wanted, stack_t *old)
{
    struct thread_state *self = this_thread();
    stack_t before = {0}, now = {0};

    if (pmcsdk_wrappers_stand_by())
        return NEXT(sigaltstack)(wanted, old);
    if (wanted != NULL && (wanted->ss_flags & SS_DISABLE) == 0)
        note_altstack_size(wanted->ss_size);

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
