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
