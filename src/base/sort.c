#include "src/base/sort.h"

#include "src/base/arena.h"

#include <stdlib.h>
#include <string.h>

struct sorting {
    size_t item_bytes;
    int (*compare)(const void *a, const void *b);
    char *spare; /* room for half of the items */
};

static void merge_sort(const struct sorting *sorting, char *items, size_t count)
{
    const size_t bytes = sorting->item_bytes, left_bytes = count / 2 * bytes;
    char *left = sorting->spare, *right = items + left_bytes, *end = items + count * bytes;

    if (count < 2)
        return;
    merge_sort(sorting, items, count / 2);
    merge_sort(sorting, right, count - count / 2);
    if (sorting->compare(right - bytes, right) <= 0)
        return;
    memcpy(left, items, left_bytes);
    while (left < sorting->spare + left_bytes) {
        char **first = right < end && sorting->compare(left, right) > 0 ? &right : &left;

        items = mempcpy(items, *first, bytes);
        *first += bytes;
    }
}

void pmcsdk_sort(void *items, size_t count, size_t item_bytes,
                 int (*compare)(const void *a, const void *b))
{
    uint64_t few[256];
    struct arena arena = {0};

    pmcsdk_arena_seed(&arena, few, sizeof few);
    char *spare = pmcsdk_arena_alloc(&arena, count / 2 * item_bytes);

    if (spare != NULL)
        merge_sort(&(struct sorting){item_bytes, compare, spare}, items, count);
    else
        qsort(items, count, item_bytes, compare); /* which can do without memory */
    pmcsdk_arena_clear(&arena);
}
