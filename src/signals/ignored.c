#include "src/signals/ignored.h"

#include "src/kern_iface/libc.h"

static signal_set believed;

static bool ignores(int signo, const struct sigaction *action)
{
    const bool by_default =
        signo == SIGCHLD || signo == SIGCONT || signo == SIGURG || signo == SIGWINCH;

    return action->sa_handler == SIG_IGN || (action->sa_handler == SIG_DFL && by_default);
}

static signal_set ignored_among(signal_set signals)
{
    signal_set ignored = 0;
    struct sigaction action;

    for (int signo = 1; signo < NSIG; signo++) {
        const bool is_libcs =
            signo >= FIRST_LIBC_SIGNAL && signo < SIGRTMIN; /* asking would set errno */

        if ((signals & signal_bit(signo)) != 0 && !is_libcs &&
            NEXT(sigaction)(signo, NULL, &action) == 0 && ignores(signo, &action))
            ignored |= signal_bit(signo);
    }
    return ignored;
}

void pmcsdk_ignored_survey(void)
{
    FETCH_OR(believed, ignored_among(ALL_SIGNALS), RELAXED);
}

bool pmcsdk_ignored_note(int signo, const struct sigaction *action)
{
    const bool ignored = ignores(signo, action);

    if (ignored)
        FETCH_OR(believed, signal_bit(signo), RELAXED);
    else
        FETCH_AND(believed, ~signal_bit(signo), RELAXED);
    return ignored;
}

signal_set pmcsdk_ignored_signals(void)
{
    return ignored_among(LOAD(believed, RELAXED));
}
