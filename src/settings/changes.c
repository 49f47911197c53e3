#include "src/settings/changes.h"

#include <errno.h>
#include <stdio.h>

static const size_t changeable[CHANGEABLE_SETTINGS] = {
    [CHANGES_EVENTS] = offsetof(struct pmcsdk_options, events),
    [CHANGES_HZ] = offsetof(struct pmcsdk_options, hz),
    [CHANGES_SLOW] = offsetof(struct pmcsdk_options, slow),
    [CHANGES_TRIGGERS] = offsetof(struct pmcsdk_options, triggers),
};

/* CHANGEABLE_SETTINGS if it has none. */
static unsigned place_of(const struct setting *setting)
{
    unsigned place = 0;

    while (place < CHANGEABLE_SETTINGS && changeable[place] != setting->offset)
        place++;
    return place;
}

int pmcsdk_changes_read(const struct pmcsdk_options *options, const struct settings *settings,
                        struct changes *changes, struct error *error)
{
    struct pmcsdk_options fields = PMCSDK_OPTIONS_INIT;
    const int result = pmcsdk_options_copy(options, &fields, error);

    changes->given = 0;
    for (size_t i = 0; i < SETTING_COUNT && result == 0; i++) {
        const struct setting *setting = &pmcsdk_settings[i];
        const unsigned place = place_of(setting);
        char digits[24];
        const char *text = pmcsdk_option_text(setting, &fields, digits);

        if (text == NULL)
            continue;
        if (place == CHANGEABLE_SETTINGS) {
            if (hash_of_setting(text) == settings->given[i] ||
                hash_of_setting(text) == settings->in_force[i])
                continue;
            return pmcsdk_fail(error, EINVAL,
                               "options.%s cannot change while the profiler runs, as events, hz, "
                               "slow and triggers can; stop it, and start it again",
                               setting->field);
        }
        if (snprintf(changes->texts[place], MAX_SETTING_BYTES, "%s", text) >= MAX_SETTING_BYTES)
            return pmcsdk_fail(error, EINVAL, "options.%s is longer than %d bytes", setting->field,
                               MAX_SETTING_BYTES - 1);
        changes->given |= 1U << place;
    }
    return result;
}

int pmcsdk_changes_apply(const struct changes *changes, struct settings *settings,
                         struct error *error)
{
    int result = 0;

    for (size_t i = 0; i < SETTING_COUNT && result == 0; i++) {
        const struct setting *setting = &pmcsdk_settings[i];
        const unsigned place = place_of(setting);
        char origin[48];

        (void)snprintf(origin, sizeof origin, "options.%s", setting->field);
        if (place != CHANGEABLE_SETTINGS && has_change(changes, place))
            result = pmcsdk_setting_parse(setting, origin, changes->texts[place], settings, error);
    }
    if (result == 0 && has_change(changes, CHANGES_HZ) && !has_change(changes, CHANGES_EVENTS))
        result = pmcsdk_events_parse(settings->events_text, &settings->events, error);
    return result == 0 && has_change(changes, CHANGES_TRIGGERS)
               ? pmcsdk_settings_check_trigger_folder(settings, error)
               : result;
}
