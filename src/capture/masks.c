#include "src/capture/masks.h"

/* Of 64. Hosts that mean "all" leave out a handful, or stop at the first 31. */
enum { BLANKET_SIGNALS = 24 };

#define USABLE (signal_bit(SIGURG) | signal_bit(SIGPROF) | signal_bit(SIGVTALRM))

static int kept_open = SIGURG;
static signal_set open_faults, pierced, opened_by_host;
static bool host_blocks_pairs; /* two of the usable signals, by name */

static bool holds_at_least(signal_set mask, int signals)
{
    for (; mask != 0 && signals > 0; mask &= mask - 1)
        signals--;
    return signals == 0;
}

bool pmcsdk_mask_is_blanket(signal_set mask)
{
    return holds_at_least(mask, BLANKET_SIGNALS) || (mask & USABLE) == USABLE;
}

/* A real mask is a blanket with a hole in it, unless the host might have chosen just that. */
static bool was_blanket(signal_set mask)
{
    return pmcsdk_mask_is_blanket(mask) ||
           (holds_at_least(mask & USABLE, 2) && !LOAD(host_blocks_pairs, RELAXED));
}

void pmcsdk_mask_note_named(signal_set signals)
{
    if (holds_at_least(signals & USABLE, 2))
        STORE(host_blocks_pairs, true, RELAXED);
}

void pmcsdk_mask_keep_open(int signo)
{
    STORE(kept_open, signo, RELAXED);
}

void pmcsdk_mask_keep_faults_open(signal_set faults)
{
    STORE(open_faults, faults, RELAXED);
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
    return was_blanket(mask) ? mask | (LOAD(pierced, RELAXED) & ~LOAD(opened_by_host, RELAXED))
                             : mask;
}

signal_set pmcsdk_mask_settle(signal_set mask)
{
    const signal_set ours = signal_bit(pmcsdk_mask_kept_open()) | LOAD(open_faults, RELAXED);

    if (!was_blanket(mask))
        return mask;
    if ((mask & ours & ~LOAD(pierced, RELAXED)) != 0)
        FETCH_OR(pierced, mask & ours, RELAXED);
    return pmcsdk_mask_as_host_sees(mask) & ~ours;
}

bool pmcsdk_mask_was_pierced(int signo)
{
    return (LOAD(pierced, RELAXED) & signal_bit(signo)) != 0;
}
