#include "src/export/pprof_keys.h"

#include "src/base/buffer.h"

#include <string.h>

#define USER_PREFIX "user_"

static bool is_reserved(const char *key)
{
    static const char *const taken[] = {"thread",   "process", "scope",       "slow",
                                        "variable", "mapping", "pprof::base", ""};

    while (strncmp(key, USER_PREFIX, strlen(USER_PREFIX)) == 0)
        key += strlen(USER_PREFIX);
    for (size_t i = 0; i < COUNT_OF(taken); i++)
        if (strcmp(key, taken[i]) == 0)
            return true;
    return (key[0] >= '0' && key[0] <= '9') || strncmp(key, "__", 2) == 0;
}

/* Pyroscope refuses a whole profile for one key that is no name of a Prometheus label. A key that
 * is reserved gets a prefix, and so does one that looks as if it had got it. Returns whether it
 * needed no other change. */
static bool spell_key(struct buffer *out, const char *key)
{
    bool is_plain = true;

    pmcsdk_buffer_text(out, is_reserved(key) ? USER_PREFIX : "");
    for (const char *at = key; *at != '\0'; at++) {
        const bool fits =
            (*at >= '0' && *at <= '9') || ((*at | 32) >= 'a' && (*at | 32) <= 'z') || *at == '_';

        pmcsdk_buffer_add(out, fits ? at : "_", 1);
        is_plain &= fits;
    }
    return is_plain;
}

static void name_key(struct pprof_keys *keys, const char *key, bool wants_plain,
                     struct buffer *text)
{
    struct table_entry *entry = pmcsdk_table_intern(&keys->keys, key, strlen(key));

    text->size = 0;
    if (entry == NULL || *(const char **)entry_value(entry) != NULL ||
        spell_key(text, key) != wants_plain)
        return;
    if (!wants_plain && strncmp(pmcsdk_buffer_string(text), "__", 2) == 0) {
        text->size = 0;
        pmcsdk_buffer_text(text, USER_PREFIX);
        spell_key(text, key);
    }
    while (!text->failed &&
           pmcsdk_table_find(&keys->names, pmcsdk_buffer_string(text), text->size + 1) != NULL)
        pmcsdk_buffer_text(text, "_");
    const char *spelled = pmcsdk_buffer_string(text);
    const struct table_entry *name =
        pmcsdk_table_intern(&keys->names, spelled, strlen(spelled) + 1);

    *(const char **)entry_value(entry) = name != NULL && !text->failed ? entry_key(name) : NULL;
}

/* Plain keys come first, so that it is the others that give way in a clash. */
struct pprof_keys pmcsdk_pprof_name_keys(const struct profile *profile, struct arena *scratch)
{
    struct pprof_keys keys = {table_in(scratch, sizeof(const char *)), table_in(scratch, 0)};
    struct buffer text = {0};

    for (int pass = 0; pass < 2; pass++) {
        for (uint32_t i = 0; i < profile->stack_count; i++) {
            const struct label_set set = profile->stacks[i].labels;

            for (uint32_t each = 0; each < set.count; each++)
                name_key(&keys, set.labels[each].key, pass == 0, &text);
        }
    }
    pmcsdk_buffer_free(&text);
    return keys;
}

const char *pmcsdk_pprof_key(const struct pprof_keys *keys, const char *key)
{
    struct table_entry *entry = pmcsdk_table_find(&keys->keys, key, strlen(key));
    return entry != NULL ? *(const char **)entry_value(entry) : NULL;
}
