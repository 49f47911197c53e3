/* The scopes of a finished profile, with their histograms and shares. */
#include "src/profile/builder_parts.h"

#include <stdlib.h>
#include <string.h>

struct sibling {
    uint32_t parent_1; /* plus one, so that the roots sort first */
    uint32_t number;
    const char *name;
};

struct finisher {
    struct builder *builder;
    struct profile *profile;
    uint32_t *indices;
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

/* A parent always arrived before its children, so one pass backwards reaches every ancestor. */
static void choose_scopes(struct finisher *finisher)
{
    const struct builder *builder = finisher->builder;

    for (uint32_t i = builder->scopes.count; i-- > 0;) {
        const struct scope_key *key = entry_key(builder->scopes.entries[i]);
        struct built_scope *scope = entry_value(builder->scopes.entries[i]);

        SETTLE_SUMS(&scope->times);
        scope->abandoned = at_least_zero(scope->abandoned);
        const bool is_kept = finisher->indices[i] != 0 ||
                             (scope->is_wanted && (scope->times.calls | scope->abandoned) != 0);
        finisher->indices[i] = NO_INDEX;
        if (!is_kept)
            continue;
        if (key->parent != NO_INDEX)
            finisher->indices[key->parent] = 1;
        finisher->siblings[finisher->count++] =
            (struct sibling){key->parent + 1, i, text_at(builder, key->name)};
    }
    qsort(finisher->siblings, finisher->count, sizeof(struct sibling), by_parent_and_name);
    for (size_t i = finisher->count; i-- > 0;)
        finisher->first_sibling[finisher->siblings[i].parent_1] = (uint32_t)i;
}

static void add_children(const struct finisher *finisher, uint32_t parent_1, uint32_t parent_index)
{
    struct profile *profile = finisher->profile;

    for (const struct sibling *child = &finisher->siblings[finisher->first_sibling[parent_1]];
         child < finisher->siblings + finisher->count && child->parent_1 == parent_1; child++) {
        const struct built_scope *sums =
            pmcsdk_builder_scope_sums(finisher->builder, child->number);
        const uint32_t index = finisher->indices[child->number] = profile->scope_count++;
        const struct scope_key *key = entry_key(finisher->builder->scopes.entries[child->number]);
        const struct slow_name *named = pmcsdk_slow_name(finisher->builder, key->name, false);

        profile->scopes[index] = (struct profile_scope){
            .name = child->name,
            .parent = parent_index,
            .times = sums->times,
            .abandoned = sums->abandoned,
            .max_ns = sums->is_partial ? 0 : sums->max_ns,
            .slow_threshold_ns = named != NULL ? named->threshold_ns : 0,
            .slow_calls = at_least_zero(sums->slow_calls),
            .counters = pmcsdk_finish_counts(finisher->builder, OF_SCOPE,
                                             sums->is_partial ? NO_INDEX : child->number),
        };
        add_children(finisher, child->number + 1, index);
    }
}

static int by_key(const void *a, const void *b)
{
    const struct scope_part_key *x = entry_key(*(struct table_entry *const *)a);
    const struct scope_part_key *y = entry_key(*(struct table_entry *const *)b);

    return x->scope != y->scope ? compare_u64(x->scope, y->scope) : compare_u64(x->part, y->part);
}

/* The scope of a bucket or a share, or NULL if it is left out. */
static struct profile_scope *owner_of(const struct finisher *finisher,
                                      const struct scope_part_key *key)
{
    const uint32_t index = finisher->indices[key->scope];
    return index != NO_INDEX ? &finisher->profile->scopes[index] : NULL;
}

static void add_buckets(const struct finisher *finisher)
{
    struct table *table = &finisher->builder->buckets;
    struct latency_bucket *next = ARENA_NEW(table->arena, struct latency_bucket, table->count);

    if (next == NULL || table->count == 0)
        return;
    qsort(table->entries, table->count, sizeof(struct table_entry *), by_key);
    for (uint32_t i = 0; i < table->count; i++) {
        const struct scope_part_key *key = entry_key(table->entries[i]);
        const uint64_t calls = at_least_zero(*(uint64_t *)entry_value(table->entries[i]));
        struct profile_scope *scope = owner_of(finisher, key);

        if (scope == NULL || calls == 0 ||
            pmcsdk_builder_scope_sums(finisher->builder, (uint32_t)key->scope)->is_partial)
            continue;
        if (scope->bucket_count++ == 0)
            scope->buckets = next;
        *next++ = (struct latency_bucket){key->part, calls};
    }
}

static void add_shares(const struct finisher *finisher)
{
    struct table *table = &finisher->builder->shares;
    struct scope_share *next = ARENA_NEW(table->arena, struct scope_share, table->count);

    if (next == NULL || table->count == 0)
        return;
    qsort(table->entries, table->count, sizeof(struct table_entry *), by_key);
    for (uint32_t i = 0; i < table->count; i++) {
        const struct scope_part_key *key = entry_key(table->entries[i]);
        struct scope_times *times = entry_value(table->entries[i]);
        struct profile_scope *scope = owner_of(finisher, key);

        SETTLE_SUMS(times);
        if (scope == NULL || times->calls == 0)
            continue;
        if (scope->share_count++ == 0)
            scope->shares = next;
        *next++ = (struct scope_share){text_at(finisher->builder, (uint32_t)key->part), *times};
    }
}

void pmcsdk_finish_scopes(struct builder *builder, struct profile *profile, uint32_t *indices)
{
    const size_t count = builder->scopes.count;
    struct finisher finisher = {.builder = builder,
                                .profile = profile,
                                .indices = indices,
                                .siblings = ARENA_NEW(builder->arena, struct sibling, count),
                                .first_sibling = ARENA_NEW(builder->arena, uint32_t, count + 1)};

    profile->scopes = ARENA_NEW(builder->arena, struct profile_scope, count);
    if (builder->arena->failed)
        return;
    choose_scopes(&finisher);
    add_children(&finisher, 0, NO_INDEX);
    add_buckets(&finisher);
    add_shares(&finisher);
}
