#include "src/signals/signal_advice.h"

#include "src/base/warnings.h"
#include "src/kern_iface/libc.h"
#include "src/settings/signal_names.h"
#include "src/signals/actions.h"

/* `preferred`, or else a real-time signal that the host leaves alone; 0 if there is none. Go's
 * runtime, for one, handles every signal but SIGRTMIN. */
static int free_signal(int preferred, signal_set avoided)
{
    struct sigaction action;

    for (int next = SIGRTMIN, signo = preferred; signo <= SIGRTMAX; signo = next++)
        if ((avoided & signal_bit(signo)) == 0 && __sigaction(signo, NULL, &action) == 0 &&
            !is_handler(&action))
            return signo;
    return 0;
}

static void advise_on_dumps(int taken, int other)
{
    if (other != 0)
        pmcsdk_warn(WARN_DUMP_SIGNAL,
                    "the program uses %s itself, so that asks for no dump; set PMCSDK_DUMP_SIGNAL "
                    "to another, such as %s",
                    pmcsdk_signal_name(taken).text, pmcsdk_signal_name(other).text);
    else
        pmcsdk_warn(WARN_DUMP_SIGNAL,
                    "the program uses %s itself, and leaves no other to ask for a dump with; set "
                    "PMCSDK_DUMP_SIGNAL to none, and read a .pmclog or PMCSDK_LISTEN instead",
                    pmcsdk_signal_name(taken).text);
}

static void advise_on_samples(int other)
{
    if (other != 0)
        pmcsdk_warn(WARN_SAMPLE_SIGNAL,
                    "the program has left no signal to sample with; set PMCSDK_SAMPLE_SIGNAL to a "
                    "free one, such as %s",
                    pmcsdk_signal_name(other).text);
    else
        pmcsdk_warn(WARN_SAMPLE_SIGNAL,
                    "the program has left no signal to sample with, since it handles them all; "
                    "use perf, or the profiler of its runtime");
}

void pmcsdk_advise_on_signals(struct signal_shortage shortage)
{
    const bool tells_of_dump = shortage.lacks_dump && pmcsdk_warning(WARN_DUMP_SIGNAL) == NULL;
    const signal_set wanted = shortage.wanted_by_host;

    if (!tells_of_dump && (!shortage.lacks_sample || pmcsdk_warning(WARN_SAMPLE_SIGNAL) != NULL))
        return;
    const int for_samples = shortage.lacks_sample
                                ? free_signal(SIGSTKFLT, wanted | signal_bit(shortage.dump_signal))
                                : 0;
    if (tells_of_dump)
        advise_on_dumps(shortage.dump_signal,
                        free_signal(SIGRTMIN + 3, wanted | signal_bit(for_samples)));
    if (shortage.lacks_sample)
        advise_on_samples(for_samples);
}
