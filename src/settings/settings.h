/* The settings. One table drives the options struct, the environment and the tool's flags. */
#pragma once

#include "src/capture/slow_rules.h"
#include "src/events/event.h"
#include "src/settings/address.h"
#include "src/settings/signal_names.h"
#include "src/settings/trigger_rules.h"

#include <pmcsdk/pmcsdk.h>

enum { SETTING_COUNT = 17, MAX_SETTING_BYTES = 4096 };

struct settings {
    bool was_checked; /* for an ancestor, so its folders are not tried again; set before reading */
    /* Hashes of each setting's text: as the options of the start had it, and as it took effect. */
    uint64_t given[SETTING_COUNT], in_force[SETTING_COUNT];
    int hz;
    int dump_signal;   /* 0: none */
    int sample_signal; /* 0: the first that is free */
    int backend;
    size_t memory_bytes;
    uint64_t log_limit_bytes;
    struct outputs outputs;
    struct event_list events, scope_counters;
    char events_text[MAX_SETTING_BYTES];
    int scope_counters_every;
    struct slow_rules slow;
    uint64_t interval_ns; /* 0: no windows */
    unsigned keep;        /* 0: all windows, and the usual number of incidents */
    union address listen;
    struct trigger_rules triggers;
    struct outputs trigger_outputs;
    bool names_trigger_outputs;
};

/* A text is a list, and a word is a single value. */
enum field_type { FIELD_TEXT, FIELD_WORD, FIELD_NUMBER, FIELD_SIZE, FIELD_SIGNAL, FIELD_BACKEND };

struct setting {
    const char *variable;
    const char *field; /* of struct pmcsdk_options; also the tool's long flag, with '-' for '_' */
    size_t offset;
    enum field_type type;
    char flag;            /* the tool's short flag, or 0 */
    const char *argument; /* what the help calls the value; NULL if the flag alone means "on" */
    const char *fallback; /* the default, as one would type it */
    const char *help;
    /* `text` has no space around it. On failure, `why` says what is expected. */
    int (*parse)(const char *text, struct settings *settings, struct error *why);
};

extern const struct setting pmcsdk_settings[SETTING_COUNT];

/* Parses one value; `origin` says where it was typed. Returns 0, or a failure that quotes it. */
int pmcsdk_setting_parse(const struct setting *setting, const char *origin, const char *text,
                         struct settings *settings, struct error *error);

/* Takes each setting from the environment, or else from `options` (which may be NULL), or else its
 * default. settings->outputs.directory must already be set. Returns 0 or -errno. */
int pmcsdk_settings_read(const struct pmcsdk_options *options, struct settings *settings,
                         struct error *error);

/* Sets `given`. */
void pmcsdk_settings_note_given(const struct pmcsdk_options *options, struct settings *settings);

/* Tries the events of settings that were read, on this machine; or only those to sample. These
 * return 0 or -errno. */
int pmcsdk_settings_check_events(struct settings *settings, struct error *error);
int pmcsdk_settings_check_sampling(struct settings *settings, struct error *error);
int pmcsdk_settings_check_trigger_folder(const struct settings *settings, struct error *error);

/* Afterwards: whether any is perf's, and works. */
bool pmcsdk_settings_use_perf(const struct settings *settings);

/* Into `options`, which begin as PMCSDK_OPTIONS_INIT. Returns 0 or -errno. */
int pmcsdk_options_copy(const struct pmcsdk_options *given, struct pmcsdk_options *options,
                        struct error *error);

/* A field as one would type it, so that it meets the same checks; NULL if it is zero. */
const char *pmcsdk_option_text(const struct setting *setting, const struct pmcsdk_options *options,
                               char digits[24]);

static inline uint64_t hash_of_setting(const char *text)
{
    return text != NULL ? hash_bytes(text, __builtin_strlen(text)) : 0;
}

/* False unless it is from 1 to `most`. */
bool pmcsdk_parse_hz(const char *text, uint32_t most, uint32_t *hz);
