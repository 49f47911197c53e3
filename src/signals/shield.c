#include "src/signals/shield.h"

#include "src/capture/overflow.h"
#include "src/capture/thread.h"
#include "src/kern_iface/libc.h"
#include "src/signals/actions.h"
#include "src/signals/signals.h"

#include <errno.h>

static signal_set added[NSIG]; /* to the mask of each signal's handler */
static signal_set shielded_from;

static signal_set signals_to_block(void)
{
    return LOAD(pmcsdk_capture.host_has_altstack, RELAXED) ? pmcsdk_signals_borrowed() : 0;
}

static signal_set lacking_in(const struct sigaction *action)
{
    const bool runs_on_altstack = (action->sa_flags & SA_ONSTACK) != 0 && is_handler(action) &&
                                  action->sa_sigaction != pmcsdk_on_signal;

    return runs_on_altstack ? signals_to_block() & ~signals_in(&action->sa_mask) : 0;
}

static int exchange(int signo, const struct sigaction *action, struct sigaction *old)
{
    return pmcsdk_signals_set_action(signo, action, old) ? 0 : NEXT(sigaction)(signo, action, old);
}

static int set_action(int signo, const struct sigaction *action, struct sigaction *old)
{
    struct sigaction shielded;
    signal_set lacking = 0;

    if (action != NULL) {
        shielded = *action;
        lacking = lacking_in(&shielded);
        set_signals_in(&shielded.sa_mask, signals_in(&shielded.sa_mask) | lacking);
    }
    if (exchange(signo, action != NULL ? &shielded : NULL, old) != 0)
        return -1;
    const signal_set before =
        action != NULL ? EXCHANGE(added[signo], lacking, RELAXED) : LOAD(added[signo], RELAXED);
    if (old != NULL && (old->sa_flags & SA_ONSTACK) != 0)
        set_signals_in(&old->sa_mask, signals_in(&old->sa_mask) & ~before);
    return 0;
}

int pmcsdk_shield_set_action(int signo, const struct sigaction *action, struct sigaction *old)
{
    const int result = set_action(signo, action, old);

    pmcsdk_shield_handlers(false); /* that may have moved us to another signal */
    return result;
}

static bool are_alike(const struct sigaction *a, const struct sigaction *b)
{
    return a->sa_handler == b->sa_handler && a->sa_flags == b->sa_flags;
}

static void shield(int signo)
{
    struct sigaction found, replaced;

    if (exchange(signo, NULL, &found) != 0 || lacking_in(&found) == 0 ||
        set_action(signo, NULL, &found) != 0)
        return;
    /* If the host has set another meanwhile, that one must stay. */
    if (set_action(signo, &found, &replaced) == 0 && !are_alike(&found, &replaced))
        set_action(signo, &replaced, NULL);
}

void pmcsdk_shield_handlers(bool look_again)
{
    const signal_set ours = signals_to_block();
    const int host_errno = errno;

    if (ours == 0 || (EXCHANGE(shielded_from, ours, RELAXED) == ours && !look_again))
        return;
    for (int signo = 1; signo < NSIG; signo++)
        shield(signo);
    errno = host_errno;
}
