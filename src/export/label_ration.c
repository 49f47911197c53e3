#include "src/export/label_ration.h"

#include <string.h>

enum { DAY_S = 24 * 3600 };

/* `count` if there is none for it. */
static size_t place_for(const char *text, struct ration_place *places, size_t count, uint32_t now_s)
{
    const uint32_t hash = (uint32_t)hash_bytes(text, strlen(text)) | 1;
    size_t found = count;

    for (size_t i = 0; i < count; i++) {
        if (places[i].hash == hash) {
            found = i;
            break;
        }
        if (found == count && (places[i].hash == 0 || now_s - places[i].seen_s > DAY_S))
            found = i;
    }
    if (found != count)
        places[found] = (struct ration_place){hash, now_s};
    return found;
}

/* Pyroscope keeps the ids of spans with their samples, and makes no series of them. */
static bool may_stay(const struct label *label, struct label_ration *ration, uint32_t now_s)
{
    if (strcmp(label->value, OTHER_TEXT) == 0 || strcmp(label->key, "span_id") == 0 ||
        strcmp(label->key, "profile_id") == 0)
        return true;
    const size_t key = place_for(label->key, ration->keys, RATIONED_KEYS, now_s);

    return key != RATIONED_KEYS &&
           place_for(label->value, ration->values[key], RATIONED_VALUES, now_s) != RATIONED_VALUES;
}

void pmcsdk_ration_labels(struct profile *profile, struct label_ration *ration, uint32_t now_s)
{
    for (uint32_t i = 0; i < profile->stack_count; i++) {
        const struct label_set set = profile->stacks[i].labels;

        for (uint32_t each = 0; each < set.count; each++)
            if (!may_stay(&set.labels[each], ration, now_s))
                ((struct label *)set.labels)[each].value = OTHER_TEXT;
    }
}
