/* What a profile's threads and tasks were doing at one moment. */
#include "src/analysis/make_parts.h"
#include "src/base/sort.h"

void pmcsdk_choose_activities(const struct making *making)
{
    struct profile *profile = making->profile;
    struct now_cursor at = {0, NULL, NULL};

    for (const struct activity *each; (each = next_activity(making->epoch, &at)) != NULL;) {
        profile->activity_count++;
        for (uint32_t i = 0; i < each->depth; i++)
            making->locations[each->locations[i]] = 1;
    }
    for (uint32_t i = 0; i < making->epoch->nows.count; i++) {
        const struct now *now = now_at(making->epoch, i);

        if (now->reason != NULL &&
            (profile->incident == NULL || now->unix_ns > profile->now_unix_ns))
            profile->incident = now->reason;
        profile->now_unix_ns = max_u64(profile->now_unix_ns, now->unix_ns);
    }
}

/* Among those with no open call, the idle come last. */
static unsigned urgency_of(const struct activity_facts *facts)
{
    if ((facts->flags & IS_DEADLOCKED) != 0)
        return 3;
    if (facts->awaited == AWAITS_MUTEX || facts->awaited == AWAITS_RWLOCK)
        return 2;
    return facts->state == ACTIVITY_RUNNING || facts->state == ACTIVITY_RUNNABLE;
}

static int most_telling_first(const void *a, const void *b)
{
    const struct profile_activity *x = a, *y = b;
    const uint64_t keys[][2] = {
        {y->facts.state == ACTIVITY_CRASHED, x->facts.state == ACTIVITY_CRASHED},
        {oldest_open_ns(y), oldest_open_ns(x)},
        {urgency_of(&y->facts), urgency_of(&x->facts)},
        {x->pid, y->pid},
        {x->facts.tid - 1, y->facts.tid - 1}};

    for (size_t i = 0; i < COUNT_OF(keys); i++)
        if (keys[i][0] != keys[i][1])
            return compare_u64(keys[i][0], keys[i][1]);
    return 0;
}

void pmcsdk_make_activities(const struct making *making)
{
    struct profile *profile = making->profile;
    struct profile_activity *next =
        ARENA_NEW(making->arena, struct profile_activity, profile->activity_count);
    struct now_cursor at = {0, NULL, NULL};

    profile->activities = next;
    if (next == NULL)
        return;
    for (const struct activity *each; (each = next_activity(making->epoch, &at)) != NULL;) {
        const struct stack_head head = {each->thread, 0, NO_INDEX, NO_INDEX, each->labels};

        *next++ = (struct profile_activity){
            each->facts, at.now->pid, each->call_count, each->calls,
            pmcsdk_make_stack(making, &head, each->locations, each->depth)};
    }
    pmcsdk_sort(profile->activities, profile->activity_count, sizeof *next, most_telling_first);
}
