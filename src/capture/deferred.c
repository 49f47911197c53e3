#include "src/capture/deferred.h"

#include "src/capture/slots.h"

_Static_assert((int)DEFERRED_SLOTS == SLOT_COUNT, "a slot is a bit of a word");

/* A compiler's stacks are hundreds of KiB deep. The lowest free slot is claimed, so only a burst
 * gets past the long ones, and it cannot make much more memory resident. */
enum { LONG_SLOTS = 16, LONG_BYTES = 512 * 1024 };

static struct deferred_sample samples[DEFERRED_SLOTS];
static uintptr_t long_copies[LONG_SLOTS][LONG_BYTES / sizeof(uintptr_t)];
static uintptr_t short_copies[DEFERRED_SLOTS - LONG_SLOTS]
                             [DEFERRED_SHORT_BYTES / sizeof(uintptr_t)];
static struct slots slots;

struct deferred_sample *pmcsdk_deferred_claim(void)
{
    const int number = slots_claim(&slots);

    if (number < 0)
        return NULL;
    samples[number].copy =
        number < LONG_SLOTS ? long_copies[number] : short_copies[number - LONG_SLOTS];
    samples[number].room_bytes = number < LONG_SLOTS ? LONG_BYTES : DEFERRED_SHORT_BYTES;
    return &samples[number];
}

unsigned pmcsdk_deferred_publish(struct deferred_sample *deferred)
{
    const unsigned number = (unsigned)(deferred - samples);

    slots_publish(&slots, number);
    return number + 1;
}

uint64_t pmcsdk_deferred_take(void)
{
    return slots_take(&slots);
}

struct deferred_sample *pmcsdk_deferred_slot(unsigned number)
{
    return &samples[number];
}

void pmcsdk_deferred_free(unsigned number)
{
    slots_free(&slots, number);
}

void pmcsdk_deferred_forget(void)
{
    slots.claimed = slots.published = 0;
}
