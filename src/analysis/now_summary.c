#include "src/analysis/now_summary.h"

const char *const pmcsdk_state_names[] = {[ACTIVITY_RUNNING] = "running",
                                          [ACTIVITY_RUNNABLE] = "runnable",
                                          [ACTIVITY_BLOCKED] = "blocked",
                                          [ACTIVITY_CRASHED] = "crashed",
                                          [ACTIVITY_SUSPENDED] = "suspended"};

const char *const pmcsdk_awaited_names[] = {
    [AWAITS_MUTEX] = "mutex", [AWAITS_RWLOCK] = "rwlock", [AWAITS_JOIN] = "join"};

static void find_holders(const struct profile *profile, struct arena *arena, uint32_t *holders)
{
    struct table threads = table_in(arena, sizeof(uint32_t));

    for (uint32_t i = 0; i < profile->activity_count; i++) {
        const uint32_t key[] = {profile->activities[i].pid, profile->activities[i].facts.tid};
        struct table_entry *entry = pmcsdk_table_intern(&threads, key, sizeof key);

        if (entry != NULL)
            *(uint32_t *)entry_value(entry) = i;
    }
    for (uint32_t i = 0; i < profile->activity_count; i++) {
        const uint32_t key[] = {profile->activities[i].pid, profile->activities[i].facts.holder};
        struct table_entry *entry =
            key[1] != 0 ? pmcsdk_table_find(&threads, key, sizeof key) : NULL;

        holders[i] = entry != NULL ? *(uint32_t *)entry_value(entry) : NO_INDEX;
    }
}

/* In one profile, equal names are the same pointer. */
static void spell_key(const struct profile_activity *activity, struct buffer *key)
{
    const struct activity_facts *facts = &activity->facts;
    const uint32_t head[] = {facts->state, facts->awaited, facts->holder, facts->flags,
                             activity->stack.depth};

    key->size = 0;
    pmcsdk_buffer_add(key, head, sizeof head);
    pmcsdk_buffer_add(key, activity->stack.locations, activity->stack.depth * sizeof(uint32_t));
    for (uint32_t i = 0; i < activity->call_count; i++)
        pmcsdk_buffer_add(key, &activity->calls[i].name, sizeof(const char *));
}

static void find_groups(const struct profile *profile, struct arena *arena,
                        struct now_summary *summary)
{
    uint32_t *group_of = summary->group_of;
    uint32_t *next = ARENA_NEW(arena, uint32_t, profile->activity_count);
    struct table keys = table_in(arena, 0);
    struct buffer key = {0};

    for (uint32_t i = 0; i < profile->activity_count && !arena->failed; i++) {
        spell_key(&profile->activities[i], &key);
        const struct table_entry *entry =
            key.failed ? NULL : pmcsdk_table_intern(&keys, key.data, key.size);

        arena->failed |= entry == NULL;
        if (entry != NULL)
            summary->groups[group_of[i] = entry->index].count++;
    }
    pmcsdk_buffer_free(&key);
    if (arena->failed)
        return;
    summary->group_count = keys.count;
    for (uint32_t i = 0; i < keys.count; i++) {
        const uint32_t count = summary->groups[i].count;

        summary->groups[i] = (struct activity_list){next, 0};
        next += count;
    }
    for (uint32_t i = 0; i < profile->activity_count; i++) {
        struct activity_list *group = &summary->groups[group_of[i]];

        group->members[group->count++] = i;
    }
}

/* A damaged log may claim a deadlock that is no cycle. */
static void find_deadlocks(const struct profile *profile, struct arena *arena,
                           struct now_summary *summary)
{
    uint32_t *next = ARENA_NEW(arena, uint32_t, profile->activity_count);
    bool *is_listed = ARENA_NEW(arena, bool, profile->activity_count);

    for (uint32_t first = 0; first < profile->activity_count && !arena->failed; first++) {
        struct activity_list cycle = {next, 0};
        uint32_t at = first;

        for (; at != NO_INDEX && !is_listed[at] &&
               (profile->activities[at].facts.flags & IS_DEADLOCKED) != 0;
             at = summary->holders[at]) {
            is_listed[at] = true;
            cycle.members[cycle.count++] = at;
        }
        next += cycle.count;
        if (cycle.count != 0 && at == first)
            summary->deadlocks[summary->deadlock_count++] = cycle;
    }
}

struct now_summary pmcsdk_summarize_now(const struct profile *profile, struct arena *arena)
{
    const uint32_t count = profile->activity_count;
    struct now_summary summary = {.groups = ARENA_NEW(arena, struct activity_list, count),
                                  .deadlocks = ARENA_NEW(arena, struct activity_list, count),
                                  .holders = ARENA_NEW(arena, uint32_t, count),
                                  .group_of = ARENA_NEW(arena, uint32_t, count)};

    if (arena->failed)
        return summary;
    for (uint32_t i = 0; i < count; i++)
        summary.in_state[profile->activities[i].facts.state] += profile->activities[i].facts.count;
    find_holders(profile, arena, summary.holders);
    find_groups(profile, arena, &summary);
    find_deadlocks(profile, arena, &summary);
    return summary;
}
