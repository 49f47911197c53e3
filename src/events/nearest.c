#include "src/events/nearest.h"

#include "src/events/syntax.h"

#include <string.h>

static bool alike(char a, char b)
{
    return ascii_lower(a) == ascii_lower(b) ||
           (strchr("-_.", a) != NULL && strchr("-_.", b) != NULL);
}

/* How many letters must be added, dropped, changed or swapped. Both fit an event's name. */
static unsigned edit_distance(const char *a, const char *b)
{
    const size_t a_length = strlen(a), b_length = strlen(b);
    uint8_t rows[3][EVENT_NAME_BYTES] = {{0}};

    for (size_t i = 0; i <= a_length; i++) {
        uint8_t *row = rows[i % 3];
        const uint8_t *above = rows[(i + 2) % 3], *two_above = rows[(i + 1) % 3];

        for (size_t j = 0; j <= b_length; j++) {
            uint64_t best = i + j;

            if (i > 0 && j > 0)
                best = min_u64(min_u64(above[j], row[j - 1]) + 1,
                               above[j - 1] + (alike(a[i - 1], b[j - 1]) ? 0U : 1U));
            if (i > 1 && j > 1 && alike(a[i - 1], b[j - 2]) && alike(a[i - 2], b[j - 1]))
                best = min_u64(best, two_above[j - 2] + 1U);
            row[j] = (uint8_t)best;
        }
    }
    return rows[a_length % 3][b_length];
}

void pmcsdk_nearest_offer(const char *name, void *argument)
{
    struct nearest *nearest = argument;
    const size_t length = strlen(nearest->typed);
    const unsigned limit = 1 + (unsigned)length / 4;

    if (length >= EVENT_NAME_BYTES || strlen(name) >= EVENT_NAME_BYTES)
        return;
    unsigned distance = edit_distance(nearest->typed, name), at = 0;
    if (distance > limit && length >= 3 && pmcsdk_starts_with_word(name, nearest->typed))
        distance = limit; /* it may have been cut short */
    for (; at < nearest->count && nearest->distances[at] <= distance; at++)
        if (pmcsdk_same_word(nearest->names[at], name))
            return;
    if (distance > limit || at == NEAREST_NAMES)
        return;

    nearest->count += nearest->count < NEAREST_NAMES;
    for (unsigned i = nearest->count - 1; i > at; i--) {
        nearest->distances[i] = nearest->distances[i - 1];
        memcpy(nearest->names[i], nearest->names[i - 1], EVENT_NAME_BYTES);
    }
    nearest->distances[at] = distance;
    stpcpy(nearest->names[at], name);
}

const char *pmcsdk_nearest_advice(struct nearest *nearest, const char *otherwise)
{
    char *end = nearest->advice;
    unsigned count = nearest->count;

    if (count == 0)
        return otherwise;
    while (nearest->distances[count - 1] > nearest->distances[0] + 1)
        count--;
    for (unsigned i = 0; i < count; i++) {
        end = stpcpy(end, i == 0 ? "did you mean '" : i + 1 < count ? "', '" : "' or '");
        end = stpcpy(end, nearest->names[i]);
    }
    stpcpy(end, "'?");
    return nearest->advice;
}
