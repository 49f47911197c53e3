#include "src/analysis/heap_summary.h"

#include "src/analysis/summary.h"
#include "src/base/sort.h"

const struct resident_words pmcsdk_resident_words[RESIDENT_PARTS] = {
    [RESIDENT_HEAP] = {"heap", "live heap, without its untouched pages"},
    [RESIDENT_ALLOCATOR] = {"allocator", "held by the allocator beyond that: free, or fragmented"},
    [RESIDENT_MAPPINGS] = {"mappings", "the program's own anonymous mappings and variables"},
    [RESIDENT_STACKS] = {"stacks", "stacks"},
    [RESIDENT_FILES] = {"files", "code and other mapped files"},
    [RESIDENT_SHARED] = {"shared", "shared memory"},
    [RESIDENT_PROFILER] = {"profiler", "the profiler"},
    [RESIDENT_UNKNOWN] = {"unknown",
                          "anonymous memory; /proc does not show this process its pages"},
};

uint64_t pmcsdk_chance_error(uint64_t variance)
{
    double root = 0x1p32;

    for (int i = 0; i < 40 && variance != 0; i++)
        root = (root + (double)variance / root) / 2;
    return variance != 0 ? u64_of(2 * root * KIB) : 0;
}

struct place_sum {
    struct heap_place place;
    uint64_t heaviest;                    /* of its stacks */
    uint64_t ranked_weight, label_weight; /* of them all; of those with its label */
    double aged_bytes_ms;
};

/* Has no padding. */
struct place_key {
    uint32_t line;
    uint32_t functions[PATH_FUNCTIONS];
};

static struct place_key key_of(struct site site)
{
    struct hot_path path = {.depth = 0};
    struct place_key key = {site.frame->line, {0}};

    for (const struct profile_frame *frame = site.frame;
         frame != NULL && path.depth < PATH_FUNCTIONS; frame = pmcsdk_next_frame(&site.callers))
        extend_path(&path, frame->function);
    for (uint32_t i = 0; i < path.depth; i++)
        key.functions[i] = path.functions[i] + 1;
    return key;
}

/* Finds the place's heaviest label. Call it once the place has all its stacks, since labels are
 * ranked by growth only if the place grows. */
static void weigh_labels(struct place_sum *sum, uint32_t index, const struct profile_stack *stack,
                         struct table *labels)
{
    const uint64_t weight =
        sum->place.ages.growth_per_hour != 0 ? stack->ages.growth_per_hour : stack->totals.weight;

    sum->ranked_weight += weight;
    for (uint32_t i = 0; i < stack->labels.count; i++) {
        const struct label *label = &stack->labels.labels[i];
        const uintptr_t key[] = {index, (uintptr_t)label->key, (uintptr_t)label->value};
        struct table_entry *entry = pmcsdk_table_intern(labels, key, sizeof key);
        const uint64_t labelled = entry != NULL ? *(uint64_t *)entry_value(entry) += weight : 0;

        if (labelled > sum->label_weight) {
            sum->label_weight = labelled;
            sum->place.label = *label;
        }
    }
}

static void add_stack(struct place_sum *sum, struct site site, const struct profile_stack *stack)
{
    struct heap_place *place = &sum->place;

    if (stack->totals.weight > sum->heaviest) {
        sum->heaviest = stack->totals.weight;
        place->site = site;
    }
    place->bytes += stack->totals.weight;
    place->objects += stack->totals.objects;
    place->variance += stack->totals.variance;
    place->ages.growth_per_hour += stack->ages.growth_per_hour;
    place->ages.oldest_ms = max_u64(place->ages.oldest_ms, stack->ages.oldest_ms);
    sum->aged_bytes_ms += (double)stack->totals.weight * (double)stack->ages.mean_ms;
}

static int growing_and_large_first(const void *a, const void *b)
{
    const struct heap_place *x = a, *y = b;

    if (x->ages.growth_per_hour != y->ages.growth_per_hour)
        return compare_u64(y->ages.growth_per_hour, x->ages.growth_per_hour);
    return x->bytes != y->bytes ? compare_u64(y->bytes, x->bytes)
                                : compare_u64(x->site.frame->function, y->site.frame->function);
}

struct heap_summary pmcsdk_summarize_heap(const struct profile *profile, uint32_t event,
                                          struct arena *arena)
{
    struct table sums = table_in(arena, sizeof(struct place_sum));
    struct table labels = table_in(arena, sizeof(uint64_t));
    uint32_t *indices = ARENA_NEW(arena, uint32_t, profile->stack_count);
    struct heap_summary summary = {NULL, 0, 0};

    for (uint32_t i = 0; i < profile->stack_count; i++) {
        if (profile->stacks[i].event != event)
            continue;
        const struct site site = pmcsdk_site_of(profile, &profile->stacks[i]);
        const struct place_key key = key_of(site);
        struct table_entry *entry = pmcsdk_table_intern(&sums, &key, sizeof key);

        if (entry == NULL || indices == NULL)
            return summary;
        indices[i] = entry->index;
        add_stack(entry_value(entry), site, &profile->stacks[i]);
    }
    for (uint32_t i = 0; i < profile->stack_count; i++)
        if (profile->stacks[i].event == event)
            weigh_labels(ROW_AT(sums, struct place_sum, indices[i]), indices[i],
                         &profile->stacks[i], &labels);
    summary.places = ARENA_NEW(arena, struct heap_place, sums.count);
    if (summary.places == NULL)
        return summary;
    for (uint32_t i = 0; i < sums.count; i++) {
        const struct place_sum *sum = ROW_AT(sums, struct place_sum, i);
        struct heap_place *place = &summary.places[summary.count++];

        *place = sum->place;
        place->ages.mean_ms = u64_of(sum->aged_bytes_ms / (double)place->bytes);
        place->label.key = sum->label_weight > sum->ranked_weight / 2 ? place->label.key : NULL;
        summary.growing_count += place->ages.growth_per_hour != 0;
    }
    pmcsdk_sort(summary.places, summary.count, sizeof *summary.places, growing_and_large_first);
    return summary;
}
