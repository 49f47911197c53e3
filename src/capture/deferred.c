#include "src/capture/deferred.h"

#include "src/capture/slots.h"

_Static_assert((int)DEFERRED_SLOTS == SLOT_COUNT, "a slot is a bit of a word");

static struct deferred_sample samples[DEFERRED_SLOTS];
static struct slots slots;

struct deferred_sample *pmcsdk_deferred_claim(void)
{
    const int number = slots_claim(&slots);
    return number >= 0 ? &samples[number] : NULL;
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
