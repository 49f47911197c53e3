#include "src/settings/signal_names.h"

#include "src/base/ascii.h"
#include "src/base/parse_units.h"
#include "src/base/which_libc.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>

/* NULL if it has none. */
static const char *short_name_of(int signo)
{
    /* clang-format off */
#define ROW(name) [SIG##name] = #name
    static const char names[FIRST_LIBC_SIGNAL][sizeof "STKFLT"] = {
        ROW(HUP),  ROW(INT),  ROW(QUIT), ROW(ILL),    ROW(TRAP), ROW(ABRT),  ROW(BUS),  ROW(FPE),
        ROW(KILL), ROW(USR1), ROW(SEGV), ROW(USR2),   ROW(PIPE), ROW(ALRM),  ROW(TERM), ROW(STKFLT),
        ROW(CHLD), ROW(CONT), ROW(STOP), ROW(TSTP),   ROW(TTIN), ROW(TTOU),  ROW(URG),  ROW(XCPU),
        ROW(XFSZ), ROW(PROF), ROW(POLL), ROW(VTALRM), ROW(PWR),  ROW(WINCH), ROW(SYS)};
    /* clang-format on */

    return signo > 0 && signo < FIRST_LIBC_SIGNAL ? names[signo] : NULL;
}

struct signal_name pmcsdk_signal_name(int signo)
{
    struct signal_name name;

    if (signo >= SIGRTMIN && signo <= SIGRTMAX)
        (void)snprintf(name.text, sizeof name.text, "SIGRTMIN+%d", signo - SIGRTMIN);
    else if (short_name_of(signo) != NULL)
        (void)snprintf(name.text, sizeof name.text, "SIG%s", short_name_of(signo));
    else
        (void)snprintf(name.text, sizeof name.text, "%d", signo);
    return name;
}

/* 0 if it names none. */
static int signal_named(const char *text)
{
    const uint64_t real_time_span = (uint64_t)(SIGRTMAX - SIGRTMIN);
    uint64_t number = 0;

    if (pmcsdk_parse_count(text, (uint64_t)SIGRTMAX, &number))
        return (int)number;
    text += pmcsdk_starts_with_word(text, "SIG") ? 3 : 0;
    const bool from_min = pmcsdk_starts_with_word(text, "RTMIN");
    if (from_min || pmcsdk_starts_with_word(text, "RTMAX")) {
        const char *sign = text + 5 + strspn(text + 5, " ");

        number = 0;
        if (*sign != '\0' &&
            (*sign != (from_min ? '+' : '-') ||
             !pmcsdk_parse_count(sign + 1 + strspn(sign + 1, " "), real_time_span, &number)))
            return 0;
        return from_min ? SIGRTMIN + (int)number : SIGRTMAX - (int)number;
    }
    for (int signo = 1; signo < SIGRTMIN; signo++)
        if (short_name_of(signo) != NULL && pmcsdk_same_word(text, short_name_of(signo)))
            return signo;
    return 0;
}

int pmcsdk_parse_signal(const char *text, const char *keyword, int *signo, struct error *why)
{
    static const int taken[] = {SIGKILL, SIGSTOP, SIGSEGV, SIGBUS,  SIGILL,
                                SIGFPE,  SIGTRAP, SIGABRT, SIGSYS,  SIGCHLD,
                                SIGCONT, SIGPIPE, SIGTSTP, SIGTTIN, SIGTTOU};

    *signo = 0;
    if (pmcsdk_same_word(text, keyword))
        return 0;
    *signo = signal_named(text);
    if (*signo == 0)
        return pmcsdk_fail(why, EINVAL, "expected '%s', or a signal such as USR2, 12 or RTMIN+3",
                           keyword);
    bool usable = *signo >= SIGRTMIN || short_name_of(*signo) != NULL;
    for (size_t i = 0; i < COUNT_OF(taken); i++)
        usable &= *signo != taken[i];
    if (!usable)
        return pmcsdk_fail(why, EINVAL,
                           "the system has its own use for that signal; try USR1 or RTMIN+3");
    return 0;
}
