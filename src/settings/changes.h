/* The settings that can be changed while the profiler runs. */
#pragma once

#include "src/settings/settings.h"

enum { CHANGES_EVENTS, CHANGES_HZ, CHANGES_SLOW, CHANGES_TRIGGERS, CHANGEABLE_SETTINGS };

/* As one would type them. Plain data, and too large for a caller's stack. */
struct changes {
    uint32_t given; /* a bit for each */
    char texts[CHANGEABLE_SETTINGS][MAX_SETTING_BYTES];
};

static inline bool has_change(const struct changes *changes, unsigned setting)
{
    return (changes->given >> setting & 1) != 0;
}

/* Takes the fields that are not zero. Any other field must be zero too, or as `settings` have it.
 * Returns 0 or -errno. */
int pmcsdk_changes_read(const struct pmcsdk_options *options, const struct settings *settings,
                        struct changes *changes, struct error *error);

/* Also parses the events again if only the rate is new, since some take their own from it. On
 * failure, `settings` are of no use. */
int pmcsdk_changes_apply(const struct changes *changes, struct settings *settings,
                         struct error *error);
