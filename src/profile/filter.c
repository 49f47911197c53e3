#include "src/profile/filter.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

bool pmcsdk_patterns_match(struct patterns patterns, const char *text)
{
    for (size_t i = 0; i < patterns.count; i++) {
        const char *pattern = patterns.texts[i];

        /* Without a wildcard, "[other]" is a name and not a set of letters. */
        if (strcmp(pattern, text) == 0 ||
            (strpbrk(pattern, "*?") != NULL && fnmatch(pattern, text, 0) == 0))
            return true;
    }
    return patterns.count == 0;
}

static bool has_label(const char *pattern, const struct label_list *list)
{
    for (const struct label *label = list->labels; label < list->labels + list->count; label++) {
        const size_t length = strlen(label->key);

        if (strncmp(pattern, label->key, length) != 0)
            continue;
        const char *value = pattern + length + 1;
        if (pattern[length] == '\0' ||
            (pattern[length] == '=' &&
             pmcsdk_patterns_match((struct patterns){&value, 1}, label->value)))
            return true;
    }
    return false;
}

bool pmcsdk_patterns_match_labels(struct patterns patterns, const struct label_list *list)
{
    for (size_t i = 0; i < patterns.count; i++) {
        const size_t length = strcspn(patterns.texts[i], "=");
        bool is_met = false;

        for (const char *const *each = patterns.texts; each < patterns.texts + patterns.count;
             each++)
            is_met |= strcspn(*each, "=") == length &&
                      strncmp(*each, patterns.texts[i], length) == 0 && has_label(*each, list);
        if (!is_met)
            return false;
    }
    return true;
}

/* 0 if it is no number. */
static uint64_t id_in(const char *text)
{
    return text[strspn(text, "0123456789")] == '\0' ? strtoull(text, NULL, 10) : 0;
}

bool pmcsdk_patterns_have_id(struct patterns patterns, uint64_t id)
{
    for (size_t i = 0; i < patterns.count && id != 0; i++)
        if (id_in(patterns.texts[i]) == id)
            return true;
    return false;
}

bool pmcsdk_patterns_have_ids(struct patterns patterns)
{
    for (size_t i = 0; i < patterns.count; i++)
        if (id_in(patterns.texts[i]) != 0)
            return true;
    return false;
}
