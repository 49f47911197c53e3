#include "src/capture/deferred.h"

#include "src/capture/slots.h"
#include "src/kern_iface/chunks.h"

_Static_assert((int)DEFERRED_SLOTS == SLOT_COUNT, "a slot is a bit of a word");

/* A compiler's stacks are hundreds of KiB deep. The lowest free slot is claimed, so only a burst
 * gets past the long ones, and it cannot map much more memory. */
enum { LONG_SLOTS = 16, LONG_BYTES = 512 * 1024 };

/* Each is mapped when it is first claimed, with its copy behind it. */
static struct deferred_sample *samples[DEFERRED_SLOTS];
static struct slots slots;

static void unmap(struct deferred_sample *deferred)
{
    if (deferred != NULL)
        sys_unmap(deferred, sizeof *deferred + deferred->unfinished.room_bytes);
}

static void make_room(unsigned number, size_t bytes)
{
    struct deferred_sample *old = samples[number];
    size_t room_bytes = MIN_PAGE_BYTES;

    if (old != NULL && old->unfinished.room_bytes >= bytes)
        return;
    while (room_bytes < bytes)
        room_bytes *= 2;
    struct deferred_sample *fresh = sys_map(sizeof *fresh + room_bytes);
    if (fresh == NULL)
        return;
    fresh->number = number;
    fresh->unfinished.room_bytes = room_bytes;
    fresh->unfinished.copy = (uintptr_t *)(fresh + 1);
    STORE(samples[number], fresh, RELEASE); /* whole, in the child of a fork at any moment */
    unmap(old);
}

struct deferred_sample *pmcsdk_deferred_claim(size_t copy_bytes)
{
    const int number = slots_claim(&slots);

    if (number < 0)
        return NULL;
    make_room((unsigned)number,
              min_u64(copy_bytes, number < LONG_SLOTS ? LONG_BYTES : SHORT_COPY_BYTES));
    if (samples[number] != NULL)
        return samples[number];
    slots_free(&slots, (unsigned)number);
    return NULL;
}

unsigned pmcsdk_deferred_publish(struct deferred_sample *deferred)
{
    const unsigned number = deferred->number;

    slots_publish(&slots, number);
    return number + 1;
}

uint64_t pmcsdk_deferred_take(void)
{
    return slots_take(&slots);
}

struct deferred_sample *pmcsdk_deferred_slot(unsigned number)
{
    return samples[number];
}

void pmcsdk_deferred_free(unsigned number)
{
    slots_free(&slots, number);
}

void pmcsdk_deferred_trim(void)
{
    uint64_t claimed = 0;

    for (int number; (number = slots_claim(&slots)) >= 0; claimed |= UINT64_C(1) << number)
        unmap(EXCHANGE(samples[number], NULL, RELAXED));
    for (; claimed != 0; claimed &= claimed - 1)
        slots_free(&slots, (unsigned)__builtin_ctzll(claimed));
}

void pmcsdk_deferred_forget(void)
{
    slots.claimed = slots.published = 0;
}
