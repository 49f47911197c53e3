#include "src/capture/deferred.h"

_Static_assert(DEFERRED_SLOTS == 64, "a slot is a bit of a word");

/* The lowest free slot is taken first, so that most of the pool never becomes resident. */
static struct deferred_sample slots[DEFERRED_SLOTS];
static uint64_t claimed, published;

struct deferred_sample *pmcsdk_deferred_claim(void)
{
    uint64_t before = LOAD(claimed, RELAXED);

    while (before != UINT64_MAX)
        if (COMPARE_AND_SWAP(claimed, &before, before | (before + 1))) /* pairs with free */
            return &slots[__builtin_ctzll(~before)];
    return NULL;
}

unsigned pmcsdk_deferred_publish(struct deferred_sample *deferred)
{
    const unsigned number = (unsigned)(deferred - slots);

    FETCH_OR(published, UINT64_C(1) << number, RELEASE); /* pairs with take */
    return number + 1;
}

uint64_t pmcsdk_deferred_take(void)
{
    return EXCHANGE(published, 0, ACQUIRE);
}

struct deferred_sample *pmcsdk_deferred_slot(unsigned number)
{
    return &slots[number];
}

void pmcsdk_deferred_free(unsigned number)
{
    FETCH_SUB(claimed, UINT64_C(1) << number, RELEASE);
}

void pmcsdk_deferred_forget(void)
{
    claimed = published = 0;
}
