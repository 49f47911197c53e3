#include "src/settings/settings.h"

#include "src/base/ascii.h"
#include "src/base/parse_units.h"
#include "src/base/warnings.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

static const char *const backends[] = {[PMCSDK_BACKEND_AUTO] = "auto",
                                       [PMCSDK_BACKEND_PERF] = "perf",
                                       [PMCSDK_BACKEND_TIMER] = "timer"};

/* ---- The table ---- */

static int parse_events(const char *text, struct settings *settings, struct error *why)
{
    struct list_item first = {text, 0};

    if (snprintf(settings->events_text, MAX_SETTING_BYTES, "%s",
                 pmcsdk_list_next(&first) ? text : "cpu") >= MAX_SETTING_BYTES)
        return pmcsdk_fail(why, EINVAL, "expected less than %d bytes", MAX_SETTING_BYTES);
    return pmcsdk_events_parse(settings->events_text, &settings->events, why);
}

static int parse_scope_counters(const char *text, struct settings *settings, struct error *why)
{
    struct list_item first = {text, 0};

    settings->scope_counters.count = 0;
    return pmcsdk_list_next(&first) ? pmcsdk_events_parse(text, &settings->scope_counters, why) : 0;
}

static int parse_every(const char *text, struct settings *settings, struct error *why)
{
    uint64_t every = 0;

    if (!pmcsdk_parse_count(text, 1000000, &every) || every == 0)
        return pmcsdk_fail(why, EINVAL, "expected a whole number of calls, from 1 to 1000000");
    settings->scope_counters_every = (int)every;
    return 0;
}

bool pmcsdk_parse_hz(const char *text, uint32_t most, uint32_t *hz)
{
    static const struct unit units[] = {{"", 1}, {"Hz", 1}, {"k", 1000}, {"kHz", 1000}};
    uint64_t amount = 0;
    const bool is_amount = pmcsdk_parse_amount(text, units, COUNT_OF(units), &amount);

    *hz = (uint32_t)amount;
    return is_amount && amount >= 1 && amount <= most;
}

static int parse_hz(const char *text, struct settings *settings, struct error *why)
{
    uint32_t hz = 0;

    if (!pmcsdk_parse_hz(text, 10000, &hz))
        return pmcsdk_fail(why, EINVAL,
                           "expected a whole number of samples per second, from 1 to 10000");
    settings->hz = (int)hz;
    return 0;
}

static int parse_output(const char *text, struct settings *settings, struct error *why)
{
    int result = pmcsdk_outputs_set(&settings->outputs, text, why);

    if (result == 0)
        result = pmcsdk_outputs_check_logs(&settings->outputs, why);
    return result != 0 || settings->was_checked
               ? result
               : pmcsdk_outputs_check_folders(&settings->outputs, why);
}

static int parse_dump_signal(const char *text, struct settings *settings, struct error *why)
{
    return pmcsdk_parse_signal(text, "none", &settings->dump_signal, why);
}

static int parse_sample_signal(const char *text, struct settings *settings, struct error *why)
{
    return pmcsdk_parse_signal(text, "auto", &settings->sample_signal, why);
}

static int parse_backend(const char *text, struct settings *settings, struct error *why)
{
    for (settings->backend = 0; settings->backend < (int)COUNT_OF(backends); settings->backend++)
        if (pmcsdk_same_word(text, backends[settings->backend]))
            return 0;
    return pmcsdk_fail(why, EINVAL, "expected 'auto', 'perf' or 'timer'");
}

static int parse_memory(const char *text, struct settings *settings, struct error *why)
{
    uint64_t bytes = 0;

    if (!pmcsdk_parse_size(text, &bytes) || bytes < 64 * KIB || bytes > SIZE_MAX / 2)
        return pmcsdk_fail(why, EINVAL, "expected a size of at least 64K, such as 64M or 1GiB");
    settings->memory_bytes = (size_t)bytes;
    return 0;
}

static int parse_log_limit(const char *text, struct settings *settings, struct error *why)
{
    uint64_t *bytes = &settings->log_limit_bytes;

    *bytes = UINT64_MAX;
    if (!pmcsdk_same_word(text, "none") && (!pmcsdk_parse_size(text, bytes) || *bytes < 256 * KIB))
        return pmcsdk_fail(why, EINVAL,
                           "expected a size of at least 256K, such as 500M or 1GiB, or 'none'");
    return 0;
}

static int parse_slow(const char *text, struct settings *settings, struct error *why)
{
    struct slow_rules *slow = &settings->slow;

    slow->count = 0;
    for (struct list_item item = {text, 0}; pmcsdk_list_next(&item); slow->count++) {
        struct slow_rule *rule = &slow->rules[slow->count];

        if (slow->count == MAX_SLOW_RULES)
            return pmcsdk_fail(why, EINVAL, "at most %d scopes can be named", MAX_SLOW_RULES);
        const int result = pmcsdk_scope_rule_parse(item, rule, why);
        if (result != 0)
            return result;
        for (const struct slow_rule *earlier = slow->rules; earlier != rule; earlier++)
            if (strcmp(earlier->name, rule->name) == 0)
                return pmcsdk_fail(why, EINVAL, "'%s' is named twice; keep one", rule->name);
    }
    return 0;
}

static int parse_interval(const char *text, struct settings *settings, struct error *why)
{
    uint64_t *ns = &settings->interval_ns;

    *ns = 0;
    if (text[0] != '\0' && !pmcsdk_same_word(text, "none") &&
        (!pmcsdk_parse_duration(text, ns) || *ns < 100 * NS_PER_MS || *ns > NS_PER_S * 24 * 3600))
        return pmcsdk_fail(why, EINVAL,
                           "expected a time with its unit, from 100ms to 24h, such as 10s or 5m");
    return 0;
}

static int parse_keep(const char *text, struct settings *settings, struct error *why)
{
    uint64_t windows = 0;

    if (text[0] != '\0' && (!pmcsdk_parse_count(text, 100000, &windows) || windows == 0))
        return pmcsdk_fail(
            why, EINVAL,
            "expected a whole number of windows or incidents, from 1 to 100000; unset it "
            "to keep all windows, and ten incidents");
    settings->keep = (unsigned)windows;
    return 0;
}

static int parse_listen(const char *text, struct settings *settings, struct error *why)
{
    return pmcsdk_address_parse(!pmcsdk_same_word(text, "none") ? text : "", &settings->listen,
                                why);
}

static int parse_triggers(const char *text, struct settings *settings, struct error *why)
{
    return pmcsdk_trigger_rules_parse(text, &settings->triggers, why);
}

/* The default folder is checked only if there are triggers. */
static int parse_trigger_output(const char *text, struct settings *settings, struct error *why)
{
    struct outputs *outputs = &settings->trigger_outputs;
    struct list_item first = {text, 0};

    settings->names_trigger_outputs = pmcsdk_list_next(&first);
    memcpy(outputs->directory, settings->outputs.directory, sizeof outputs->directory);
    const int result = pmcsdk_outputs_set(
        outputs, settings->names_trigger_outputs ? text : DEFAULT_TRIGGER_OUTPUTS, why);

    return result == 0 && settings->names_trigger_outputs && !settings->was_checked
               ? pmcsdk_outputs_check_folders(outputs, why)
               : result;
}

static int parse_tree(const char *text, struct settings *settings, struct error *why)
{
    static const char *const words[] = {"off", "on", "0", "1", "no", "yes", "false", "true"};

    for (size_t i = 0; i < COUNT_OF(words); i++) {
        settings->outputs.is_for_tree = i % 2 != 0;
        if (pmcsdk_same_word(text, words[i]))
            return 0;
    }
    return pmcsdk_fail(why, EINVAL, "expected 'on' or 'off'");
}

#define FIELD(name, type) #name, offsetof(struct pmcsdk_options, name), type

const struct setting pmcsdk_settings[SETTING_COUNT] = {
    {"PMCSDK_EVENTS", FIELD(events, FIELD_TEXT), 'e', "EVENTS", "cpu",
     "up to four events to sample, in perf's syntax; cpu is user and kernel time", parse_events},
    {"PMCSDK_HZ", FIELD(hz, FIELD_NUMBER), 'F', "HZ", "99",
     "samples per second of a thread's CPU time, 1 to 10000", parse_hz},
    {"PMCSDK_OUTPUT", FIELD(output, FIELD_TEXT), 'o', "PATHS", "",
     "paths, with commas: .txt, .html, .json, .folded, .pb.gz, .pmclog, .trace.json, or -",
     parse_output},
    {"PMCSDK_DUMP_SIGNAL", FIELD(dump_signal, FIELD_SIGNAL), 0, "SIGNAL", "USR2",
     "the signal that asks for a dump, or none", parse_dump_signal},
    {"PMCSDK_SAMPLE_SIGNAL", FIELD(sample_signal, FIELD_SIGNAL), 0, "SIGNAL", "auto",
     "the signal that takes samples; auto is the first free of URG, PROF, VTALRM",
     parse_sample_signal},
    {"PMCSDK_BACKEND", FIELD(backend, FIELD_BACKEND), 0, "NAME", "auto",
     "perf or timer, to insist on one for every thread", parse_backend},
    {"PMCSDK_SCOPE_COUNTERS", FIELD(scope_counters, FIELD_TEXT), 0, "EVENTS", "",
     "up to eight events to count inside every scope", parse_scope_counters},
    {"PMCSDK_SCOPE_COUNTERS_EVERY", FIELD(scope_counters_every, FIELD_NUMBER), 0, "N", "1",
     "read those on one call in N, and scale the counts", parse_every},
    {"PMCSDK_MEMORY", FIELD(memory, FIELD_SIZE), 0, "SIZE", "64M", "the cap on collected data",
     parse_memory},
    {"PMCSDK_INTERVAL", FIELD(interval, FIELD_WORD), 0, "TIME", "",
     "write the outputs for each window of this length, such as 60s", parse_interval},
    {"PMCSDK_KEEP", FIELD(keep, FIELD_SIZE), 0, "N", "",
     "delete the files of all but the latest N windows, or incidents", parse_keep},
    {"PMCSDK_LISTEN", FIELD(listen, FIELD_WORD), 0, "PORT", "",
     "serve profiles and metrics over HTTP: PORT on loopback, or ADDRESS:PORT", parse_listen},
    {"PMCSDK_SLOW", FIELD(slow, FIELD_TEXT), 0, "RULES", "",
     "scopes whose slow calls to keep, as in request>20ms,query>5ms", parse_slow},
    {"PMCSDK_LOG_LIMIT", FIELD(log_limit, FIELD_WORD), 0, "SIZE", "1G",
     "past this size, a log's older samples lose their times; or none", parse_log_limit},
    {"PMCSDK_TRIGGERS", FIELD(triggers, FIELD_TEXT), 0, "RULES", "",
     "when to write an incident: request>2s,cpu>350%,rss>90%,deadlock,crash", parse_triggers},
    {"PMCSDK_TRIGGER_OUTPUT", FIELD(trigger_output, FIELD_TEXT), 0, "PATHS", "",
     "where, in place of pmcsdk.%p.incident.%n.html and .pmclog", parse_trigger_output},
    {"PMCSDK_TREE", FIELD(tree, FIELD_WORD), 0, NULL, "off",
     "the first process writes one set of outputs for all, on its dump signal too", parse_tree},
};

/* ---- Reading ---- */

static const char spaces[] = " \t\r\n";

static bool is_blank(const char *text)
{
    return text == NULL || text[strspn(text, spaces)] == '\0';
}

int pmcsdk_setting_parse(const struct setting *setting, const char *origin, const char *text,
                         struct settings *settings, struct error *error)
{
    const char *start = is_blank(text) ? setting->fallback : text + strspn(text, spaces);
    size_t length = strlen(start);
    char trimmed[64];
    struct error why;

    while (length > 0 && strchr(spaces, start[length - 1]) != NULL)
        length--;
    /* A list trims its own items, and anything else that is this long is wrong anyway. */
    (void)snprintf(trimmed, sizeof trimmed, "%.*s", (int)min_u64(length, sizeof trimmed), start);
    const int result =
        setting->parse(setting->type == FIELD_TEXT ? start : trimmed, settings, &why);
    return result == 0 ? 0
                       : pmcsdk_fail(error, -result, "%s is '%.200s': %s", origin, start, why.text);
}

const char *pmcsdk_option_text(const struct setting *setting, const struct pmcsdk_options *options,
                               char digits[24])
{
    const void *field = (const char *)options + setting->offset;

    if (setting->type == FIELD_TEXT || setting->type == FIELD_WORD)
        return *(const char *const *)field;
    if (setting->type == FIELD_SIZE) {
        (void)snprintf(digits, 24, "%zu", *(const size_t *)field);
    } else {
        const int number = *(const int *)field;

        if (setting->type == FIELD_SIGNAL && number == PMCSDK_SIGNAL_NONE)
            return "none";
        if (setting->type == FIELD_BACKEND && number > 0 && number < (int)COUNT_OF(backends))
            return backends[number];
        (void)snprintf(digits, 24, "%d", number);
    }
    return strcmp(digits, "0") != 0 ? digits : NULL;
}

/* An older program's struct is shorter, and a newer one's may be longer if it leaves the rest
 * zero. */
int pmcsdk_options_copy(const struct pmcsdk_options *given, struct pmcsdk_options *options,
                        struct error *error)
{
    const size_t known = sizeof *given;

    _Static_assert(offsetof(struct pmcsdk_options, tree) + sizeof(char *) == sizeof *given,
                   "padding at the end may hold anything, and would pass for a newer field");
    if (given->size < sizeof given->size || given->size > 4096)
        return pmcsdk_fail(error, EINVAL, "options.size is %zu; begin with PMCSDK_OPTIONS_INIT",
                           given->size);
    for (size_t at = known; at < given->size; at++)
        if (((const char *)given)[at] != 0)
            return pmcsdk_fail(error, E2BIG,
                               "the options set a field that pmcsdk " PMCSDK_VERSION
                               " does not have; upgrade the library");
    memcpy(options, given, min_u64(given->size, known));
    return 0;
}

static void warn_of_unknown_variables(void)
{
    for (char **entry = environ; entry != NULL && *entry != NULL; entry++) {
        const size_t length = strcspn(*entry, "=");
        bool known = strncmp(*entry, "PMCSDK_", 7) != 0 ||
                     strncmp(*entry, "PMCSDK_RECORD_", 14) == 0 || (*entry)[length] == '\0' ||
                     is_blank(*entry + length + 1);
        struct error note;

        for (size_t i = 0; i < SETTING_COUNT; i++)
            known |= strlen(pmcsdk_settings[i].variable) == length &&
                     strncmp(*entry, pmcsdk_settings[i].variable, length) == 0;
        if (!known) {
            pmcsdk_fail(&note, EINVAL, "%.*s is not a setting, and is ignored; see 'man 7 pmcsdk'",
                        (int)min_u64(length, 100), *entry);
            pmcsdk_warn(WARN_UNKNOWN_SETTING, "%s", note.text);
        }
    }
}

/* With no outputs, the windows go where a dump would. */
static int settle_windows(struct settings *settings, struct error *error)
{
    const struct outputs *outputs = &settings->outputs;
    struct list_item log = pmcsdk_outputs_find(outputs, pmcsdk_render_log);

    if (settings->interval_ns == 0)
        return settings->keep == 0 || settings->triggers.count != 0 ||
                       settings->names_trigger_outputs
                   ? 0
                   : pmcsdk_fail(error, EINVAL,
                                 "PMCSDK_KEEP counts windows or incidents, and there are none; "
                                 "set PMCSDK_INTERVAL or PMCSDK_TRIGGERS too");
    if (outputs->list[0] == '\0')
        return parse_output(DEFAULT_OUTPUTS, settings, error);
    if (log.text == outputs->list && !pmcsdk_list_next(&log))
        return pmcsdk_fail(error, EINVAL,
                           "PMCSDK_INTERVAL does not divide a .pmclog; add another output, or take "
                           "windows from the log with 'pmcsdk report --from --to'");
    return 0;
}

int pmcsdk_settings_check_trigger_folder(const struct settings *settings, struct error *error)
{
    struct error why;
    const int result = settings->triggers.count != 0
                           ? pmcsdk_outputs_check_folders(&settings->trigger_outputs, &why)
                           : 0;

    return result == 0 ? 0
                       : pmcsdk_fail(error, -result, "for incidents, %s with PMCSDK_TRIGGER_OUTPUT",
                                     why.text);
}

int pmcsdk_settings_read(const struct pmcsdk_options *options, struct settings *settings,
                         struct error *error)
{
    struct pmcsdk_options fields = PMCSDK_OPTIONS_INIT;
    int result = options != NULL ? pmcsdk_options_copy(options, &fields, error) : 0;
    /* Or whoever runs a set-uid program could have it write any file. */
    const bool use_environment = !fields.ignore_environment && getauxval(AT_SECURE) == 0;

    for (size_t i = 0; i < SETTING_COUNT && result == 0; i++) {
        const struct setting *setting = &pmcsdk_settings[i];
        const char *text = use_environment ? getenv(setting->variable) : NULL;
        char digits[24], origin[48];

        (void)snprintf(origin, sizeof origin, "options.%s", setting->field);
        const char *source = is_blank(text) ? origin : setting->variable;

        text = is_blank(text) ? pmcsdk_option_text(setting, &fields, digits) : text;
        settings->in_force[i] = hash_of_setting(is_blank(text) ? setting->fallback : text);
        result = pmcsdk_setting_parse(setting, source, text, settings, error);
    }
    if (result == 0 && settings->dump_signal != 0 &&
        settings->dump_signal == settings->sample_signal)
        return pmcsdk_fail(error, EINVAL,
                           "the dump signal and the sample signal are both %s; change one",
                           pmcsdk_signal_name(settings->dump_signal).text);
    if (result == 0 && settings->backend == PMCSDK_BACKEND_PERF &&
        settings->sample_signal >= SIGRTMIN)
        return pmcsdk_fail(error, EINVAL,
                           "the back end 'perf' cannot safely use the real-time signal %s; choose "
                           "another, such as STKFLT",
                           pmcsdk_signal_name(settings->sample_signal).text);
    if (result == 0)
        result = settle_windows(settings, error);
    if (result == 0 && !settings->was_checked)
        result = pmcsdk_settings_check_trigger_folder(settings, error);
    if (result == 0 && use_environment)
        warn_of_unknown_variables();
    return result;
}

void pmcsdk_settings_note_given(const struct pmcsdk_options *options, struct settings *settings)
{
    struct pmcsdk_options fields = PMCSDK_OPTIONS_INIT;
    struct error ignored;
    char digits[24];

    if (options != NULL)
        pmcsdk_options_copy(options, &fields, &ignored);
    for (size_t i = 0; i < SETTING_COUNT; i++)
        settings->given[i] =
            hash_of_setting(pmcsdk_option_text(&pmcsdk_settings[i], &fields, digits));
}

static bool has_perf_event(const struct event_list *list)
{
    for (unsigned i = 0; i < list->count; i++)
        if (list->events[i].kind == EVENT_PERF && list->events[i].refusal == 0)
            return true;
    return false;
}

int pmcsdk_settings_check_sampling(struct settings *settings, struct error *error)
{
    const int result =
        pmcsdk_events_check_sampling(&settings->events, (unsigned)settings->hz, error);

    if (result == 0 && has_perf_event(&settings->events) && settings->sample_signal >= SIGRTMIN)
        return pmcsdk_fail(error, EINVAL,
                           "perf's events cannot safely use the real-time signal %s; choose "
                           "another, such as STKFLT",
                           pmcsdk_signal_name(settings->sample_signal).text);
    return result;
}

int pmcsdk_settings_check_events(struct settings *settings, struct error *error)
{
    const int result = pmcsdk_settings_check_sampling(settings, error);

    return result != 0 || settings->scope_counters.count == 0
               ? result
               : pmcsdk_events_check_as_group(&settings->scope_counters, error);
}

bool pmcsdk_settings_use_perf(const struct settings *settings)
{
    return has_perf_event(&settings->events) || has_perf_event(&settings->scope_counters);
}
