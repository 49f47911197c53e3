#include "src/arch/ppc7450/events.h"

#include "src/base/ascii.h"

#include <string.h>
#include <sys/auxv.h>

enum { COUNTER_SHIFT = 8, THRESHOLD_SHIFT = 12, FIRST_FOUR_COUNTERS = 0xf };

#define FIRST_ROW pmcsdk_ppc7450_events
#define END_OF_ROWS (pmcsdk_ppc7450_events + pmcsdk_ppc7450_event_count)

bool pmcsdk_ppc7450_is_present(void)
{
    const char *platform = (const char *)getauxval(AT_PLATFORM);
    return platform != NULL && strcmp(platform, PPC7450_TABLE) == 0;
}

const struct ppc7450_event *pmcsdk_ppc7450_find(const char *name)
{
    for (const struct ppc7450_event *row = FIRST_ROW; row < END_OF_ROWS; row++)
        if (pmcsdk_same_word(row->name, name))
            return row;
    return NULL;
}

bool pmcsdk_ppc7450_takes_threshold(const struct ppc7450_event *event)
{
    /* Linux's driver has one more than the names tell of. */
    return strstr(event->name, "THRESHOLD") != NULL ||
           strcmp(event->name, "FPR_ISSUE_QUEUE_ENTRIES") == 0;
}

/* Counter 0 leaves the choice among the first four to the kernel. */
uint64_t pmcsdk_ppc7450_encode(const struct ppc7450_event *event, unsigned threshold)
{
    const bool has_choice = __builtin_popcount(event->counters & FIRST_FOUR_COUNTERS) > 1;
    const unsigned counter = has_choice ? 0 : (unsigned)__builtin_ffs(event->counters);

    return threshold << THRESHOLD_SHIFT | counter << COUNTER_SHIFT | event->code;
}

static unsigned threshold_in(uint64_t code)
{
    return (unsigned)(code >> THRESHOLD_SHIFT);
}

static const struct ppc7450_event *row_of(uint64_t code)
{
    for (const struct ppc7450_event *row = FIRST_ROW; row < END_OF_ROWS; row++)
        if (pmcsdk_ppc7450_encode(row, threshold_in(code)) == code)
            return row;
    return NULL;
}

static bool place(uint64_t *codes, unsigned count, unsigned free_counters);

static bool place_on_row(const struct ppc7450_event *row, uint64_t *codes, unsigned count,
                         unsigned free_counters)
{
    for (unsigned counter = 1; counter < 1U << PPC7450_COUNTERS; counter <<= 1) {
        if ((counter & row->counters & free_counters) != 0 &&
            place(codes + 1, count - 1, free_counters & ~counter)) {
            codes[0] = pmcsdk_ppc7450_encode(row, threshold_in(codes[0]));
            return true;
        }
    }
    return false;
}

/* Six counters are few enough to try every way. */
static bool place(uint64_t *codes, unsigned count, unsigned free_counters)
{
    if (count == 0)
        return true;
    const struct ppc7450_event *asked = row_of(codes[0]);
    for (const struct ppc7450_event *row = FIRST_ROW; row < END_OF_ROWS; row++)
        if (asked != NULL && strcmp(row->name, asked->name) == 0 &&
            place_on_row(row, codes, count, free_counters))
            return true;
    return false;
}

bool pmcsdk_ppc7450_fit(uint64_t *codes, unsigned count)
{
    const uint64_t *first = NULL; /* that takes a threshold */

    for (unsigned i = 0; i < count; i++) {
        const struct ppc7450_event *row = row_of(codes[i]);

        if (row == NULL || !pmcsdk_ppc7450_takes_threshold(row))
            continue;
        if (first != NULL && threshold_in(*first) != threshold_in(codes[i]))
            return false;
        first = &codes[i];
    }
    return place(codes, count, (1U << PPC7450_COUNTERS) - 1);
}
