/* The scopes of a profile, with their histograms and shares. */
#include "src/analysis/make_parts.h"
#include "src/base/sort.h"

#include <string.h>

struct sibling {
    uint32_t parent_1; /* plus one, so that the roots sort first */
    uint32_t index;    /* in the epoch */
    const char *name;
};

struct family {
    struct sibling *siblings;
    uint32_t *first_sibling; /* by `parent_1` */
    size_t count;
};

static int by_parent_and_name(const void *a, const void *b)
{
    const struct sibling *x = a, *y = b;
    return x->parent_1 != y->parent_1 ? compare_u64(x->parent_1, y->parent_1)
                                      : strcmp(x->name, y->name);
}

/* A parent comes before its children, so one pass backwards reaches every ancestor. */
static void choose_scopes(const struct making *making, struct family *family)
{
    const struct epoch *epoch = making->epoch;

    for (uint32_t i = epoch->scopes.count; i-- > 0;) {
        const struct scope_sums *sums = &scope_at(epoch, i)->sums;
        const bool is_kept = making->scopes[i] != 0 || at_least_zero(sums->times.calls) != 0 ||
                             at_least_zero(sums->abandoned) != 0;

        making->scopes[i] = NO_INDEX;
        if (!is_kept)
            continue;
        if (parent_at(epoch, i) != NO_INDEX)
            making->scopes[parent_at(epoch, i)] = 1;
        family->siblings[family->count++] =
            (struct sibling){parent_at(epoch, i) + 1, i, scope_name_at(epoch, i)};
    }
    pmcsdk_sort(family->siblings, family->count, sizeof(struct sibling), by_parent_and_name);
    for (size_t i = family->count; i-- > 0;)
        family->first_sibling[family->siblings[i].parent_1] = (uint32_t)i;
}

static struct profile_scope make_scope(const struct making *making, uint32_t index)
{
    const struct epoch *epoch = making->epoch;
    const struct scope_row *row = scope_at(epoch, index);
    const struct latency_bucket *buckets = row->buckets.data;
    const struct slow_name *named =
        pmcsdk_epoch_slow_name(epoch, KEY_AT(epoch->scopes, struct scope_key, index)->name);
    struct profile_scope scope = {
        .name = scope_name_at(epoch, index),
        .times = row->sums.times,
        .abandoned = at_least_zero(row->sums.abandoned),
        .buckets = ARENA_NEW(making->arena, struct latency_bucket, row->bucket_count),
        .counters = ARENA_NEW(making->arena, struct counter_total, epoch->counter_count),
        .slow_threshold_ns = named != NULL ? named->threshold_ns : 0,
        .slow_calls = at_least_zero(row->sums.slow_calls),
    };

    SETTLE_SUMS(&scope.times);
    if (row->is_partial || making->arena->failed)
        return scope;
    scope.max_ns = row->max_ns;
    for (uint32_t i = 0; i < row->bucket_count; i++)
        if (at_least_zero(buckets[i].calls) != 0)
            scope.buckets[scope.bucket_count++] = buckets[i];
    /* A call that ended just as its epoch did may have told only its bucket. */
    if (scope.bucket_count != 0 &&
        scope.max_ns < scope.buckets[scope.bucket_count - 1].ns / 16 * 15)
        scope.max_ns = scope.buckets[scope.bucket_count - 1].ns;
    for (uint32_t i = 0; i < epoch->counter_count; i++) {
        scope.counters[i] = scope_count_of(row, i);
        SETTLE_SUMS(&scope.counters[i]);
    }
    return scope;
}

static void add_children(const struct making *making, const struct family *family,
                         uint32_t parent_1, uint32_t parent_in_profile)
{
    struct profile *profile = making->profile;

    for (const struct sibling *child = &family->siblings[family->first_sibling[parent_1]];
         child < family->siblings + family->count && child->parent_1 == parent_1; child++) {
        const uint32_t index = making->scopes[child->index] = profile->scope_count++;

        profile->scopes[index] = make_scope(making, child->index);
        profile->scopes[index].parent = parent_in_profile;
        add_children(making, family, child->index + 1, index);
    }
}

/* NULL if the share of that index is left out. */
static struct profile_scope *owner_of(const struct making *making, uint32_t share)
{
    const struct table *shares = &making->epoch->shares;
    const uint32_t scope = making->scopes[KEY_AT(*shares, struct share_key, share)->scope];

    return scope != NO_INDEX &&
                   at_least_zero(ROW_AT(*shares, struct scope_times, share)->calls) != 0
               ? &making->profile->scopes[scope]
               : NULL;
}

static int by_thread(const void *a, const void *b)
{
    const struct scope_share *x = a, *y = b;
    const int order = strcmp(x->thread, y->thread);

    return order != 0 ? order : strcmp(x->process, y->process);
}

static void add_shares(const struct making *making)
{
    const struct table *shares = &making->epoch->shares;
    struct profile_scope *first = making->profile->scopes, *scope;
    struct profile_scope *end = first + making->profile->scope_count;
    struct scope_share *next = ARENA_NEW(making->arena, struct scope_share, shares->count);

    if (next == NULL)
        return;
    for (uint32_t i = 0; i < shares->count; i++)
        if ((scope = owner_of(making, i)) != NULL)
            scope->share_count++;
    for (scope = first; scope < end; scope++) {
        scope->shares = next;
        next += scope->share_count;
        scope->share_count = 0;
    }
    for (uint32_t i = 0; i < shares->count; i++) {
        const uint32_t thread = KEY_AT(*shares, struct share_key, i)->thread;
        struct scope_share share = {text_at(making->epoch, thread),
                                    process_name_at(making->epoch, thread),
                                    *ROW_AT(*shares, struct scope_times, i)};

        SETTLE_SUMS(&share.times);
        if ((scope = owner_of(making, i)) != NULL)
            scope->shares[scope->share_count++] = share;
    }
    for (scope = first; scope < end; scope++)
        pmcsdk_sort(scope->shares, scope->share_count, sizeof *scope->shares, by_thread);
}

void pmcsdk_make_scopes(const struct making *making)
{
    const size_t count = making->epoch->scopes.count;
    struct family family = {ARENA_NEW(making->arena, struct sibling, count),
                            ARENA_NEW(making->arena, uint32_t, count + 1), 0};

    making->profile->scopes = ARENA_NEW(making->arena, struct profile_scope, count);
    if (making->arena->failed)
        return;
    choose_scopes(making, &family);
    add_children(making, &family, 0, NO_INDEX);
    add_shares(making);
}
