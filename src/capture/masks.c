#include "src/capture/masks.h"

/* Of 64. Hosts that mean "all" leave out a handful, or stop at the first 31. */
enum { BLANKET_SIGNALS = 24 };

static int kept_open = SIGURG;
static signal_set pierced, opened_by_host;

bool pmcsdk_mask_is_blanket(signal_set mask)
{
    int count = 0;

    for (; mask != 0 && count < BLANKET_SIGNALS; mask &= mask - 1)
        count++;
    return count == BLANKET_SIGNALS;
}

void pmcsdk_mask_keep_open(int signo)
{
    STORE(kept_open, signo, RELAXED);
}

int pmcsdk_mask_kept_open(void)
{
    return LOAD(kept_open, RELAXED);
}

void pmcsdk_mask_note_opened(signal_set signals)
{
    if ((signals & ~LOAD(opened_by_host, RELAXED)) != 0)
        FETCH_OR(opened_by_host, signals, RELAXED);
}

signal_set pmcsdk_mask_as_host_sees(signal_set mask)
{
    if (!pmcsdk_mask_is_blanket(mask))
        return mask;
    return mask | (LOAD(pierced, RELAXED) & ~LOAD(opened_by_host, RELAXED));
}

signal_set pmcsdk_mask_settle(signal_set mask)
{
    const signal_set ours = signal_bit(pmcsdk_mask_kept_open());

    if (!pmcsdk_mask_is_blanket(mask))
        return mask;
    if ((mask & ours & ~LOAD(pierced, RELAXED)) != 0)
        FETCH_OR(pierced, ours, RELAXED);
    return pmcsdk_mask_as_host_sees(mask) & ~ours;
}

bool pmcsdk_mask_was_pierced(int signo)
{
    return (LOAD(pierced, RELAXED) & signal_bit(signo)) != 0;
}
