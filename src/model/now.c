#include "src/model/now.h"

#include <string.h>

struct now *pmcsdk_now_begin(struct epoch *epoch, uint32_t pid, uint64_t unix_ns,
                             const char *reason)
{
    const char *kept_reason = pmcsdk_epoch_kept_text(epoch, reason);
    struct table_entry *entry = epoch_intern(&epoch->nows, &pid, sizeof pid);
    struct now *now = entry != NULL ? entry_value(entry) : NULL;

    if (now == NULL || now->unix_ns > unix_ns)
        return NULL;
    *now = (struct now){pid, unix_ns, kept_reason, NULL, NULL};
    return now;
}

struct activity *pmcsdk_now_add(struct epoch *epoch, struct now *now,
                                const struct activity *activity)
{
    if (now == NULL || epoch->arena.failed)
        return NULL;
    struct activity *copy = ARENA_NEW(&epoch->arena, struct activity, 1);
    uint32_t *locations = ARENA_NEW(&epoch->arena, uint32_t, activity->depth);
    struct open_call *calls = ARENA_NEW(&epoch->arena, struct open_call, activity->call_count);

    for (uint32_t i = 0; i < activity->call_count && calls != NULL; i++)
        calls[i] = (struct open_call){pmcsdk_epoch_kept_text(epoch, activity->calls[i].name),
                                      activity->calls[i].open_ns};
    if (copy == NULL || locations == NULL || epoch->arena.failed)
        return NULL;
    *copy = *activity;
    copy->locations = memcpy(locations, activity->locations, activity->depth * sizeof *locations);
    copy->calls = calls;
    copy->next = NULL;
    *(now->last != NULL ? &now->last->next : &now->first) = copy;
    return now->last = copy;
}
