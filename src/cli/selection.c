#include "src/cli/selection.h"

#include "src/analysis/summary.h"
#include "src/cli/tool.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>

static bool add_pattern(struct selection *selection, struct buffer *patterns, const char *kind,
                        const char *value)
{
    if (value[0] == '\0') {
        complain("--%s needs a name, and was given an empty one", kind);
        return false;
    }
    pmcsdk_buffer_add(patterns, &value, sizeof value);
    pmcsdk_buffer_printf(&selection->words, "%s%s '%s'", selection->words.size != 0 ? ", " : "",
                         kind, value);
    return true;
}

/* It may be typed as a report shows it. */
static bool add_scope(struct selection *selection, char *path)
{
    for (char *joint; (joint = strstr(path, SCOPE_JOINT)) != NULL; *joint = '/')
        memmove(joint + 1, joint + strlen(SCOPE_JOINT), strlen(joint + strlen(SCOPE_JOINT)) + 1);
    return add_pattern(selection, &selection->scopes, "scope", path);
}

static bool add_label(struct selection *selection, const char *value)
{
    const char *sign = strchr(value, '=');

    if (value[0] != '\0' && sign != value && (sign == NULL || sign[1] != '\0'))
        return add_pattern(selection, &selection->labels, "label", value);
    complain("--label is '%s': expected KEY=VALUE, as in tenant=acme, or a KEY alone", value);
    return false;
}

static bool set_time(struct selection *selection, struct when *when, const char *kind,
                     const char *value)
{
    if (!parse_when(value, when)) {
        complain(
            "--%s is '%s': expected a time after the start such as 90s or 1m30s, one before the "
            "end such as -30s, or a date such as '2026-01-31 23:59:00'",
            kind, value);
        return false;
    }
    pmcsdk_buffer_printf(&selection->words, "%s%s %s", selection->words.size != 0 ? ", " : "", kind,
                         value);
    return true;
}

bool add_folder(struct buffer *folders, const char *flag, const char *path)
{
    struct stat file;

    if (stat(path, &file) != 0) {
        complain("%s is '%s': %s", flag, path, strerror(errno));
        return false;
    }
    pmcsdk_buffer_add(folders, &path, sizeof path);
    return true;
}

bool select_by_flag(struct selection *selection, int flag, const char *value)
{
    switch (flag) {
    case FLAG_PROCESS:
        return add_pattern(selection, &selection->processes, "process", value);
    case FLAG_THREAD:
        return add_pattern(selection, &selection->threads, "thread", value);
    case FLAG_SCOPE:
        return add_scope(selection, (char *)value);
    case FLAG_LABEL:
        return add_label(selection, value);
    case 'e':
        return add_pattern(selection, &selection->events, "event", value);
    case FLAG_FROM:
        return set_time(selection, &selection->from, "from", value);
    case FLAG_TO:
        return set_time(selection, &selection->to, "to", value);
    case FLAG_DEBUG_DIR:
        return add_folder(&selection->debug_folders, "--debug-dir", value);
    default:
        return false;
    }
}

struct span {
    uint64_t start_ns, end_ns;
};

/* A log's flaws are said when it is read in earnest. */
static void widen(struct span *span, const char *path, bool needs_end, struct progress *progress)
{
    const struct replay_outcome ignored = {.flaw = STEP_FINISHED};
    struct log_input input;
    struct log_record record;
    struct error error;
    uint64_t start_ns = 0;

    if (!log_input_open(&input, path, progress, &error))
        return;
    for (enum log_step step; log_goes_on_after(step = pmcsdk_log_next(&input.reader, &record));) {
        if (step != STEP_RECORD)
            continue;
        if (record.type == LOG_PROCESS) {
            start_ns = record.process.start_unix_ns;
            span->start_ns = min_u64(span->start_ns, start_ns);
        }
        span->end_ns = max_u64(span->end_ns, start_ns + record.time_ns);
        if (!needs_end)
            break;
    }
    log_input_close(&input, &ignored, &error);
}

static bool find_span(struct paths logs, bool needs_end, struct span *span)
{
    struct progress progress = progress_over(logs);
    struct stat file;

    for (size_t i = 0; i < logs.count; i++) {
        if (strcmp(logs.paths[i], "-") == 0 ||
            (stat(logs.paths[i], &file) == 0 && !S_ISREG(file.st_mode) && !S_ISDIR(file.st_mode))) {
            complain("'%s' can be read only once, so --from and --to need dates", logs.paths[i]);
            return false;
        }
        widen(span, logs.paths[i], needs_end, needs_end ? &progress : NULL);
    }
    span->start_ns = min_u64(span->start_ns, span->end_ns);
    return true;
}

static uint64_t unix_ns_of(struct when when, struct span span)
{
    if (when.origin == WHEN_UNSET)
        return 0;
    return max_u64(1, when.origin == WHEN_ABSOLUTE      ? when.ns
                      : when.origin == WHEN_AFTER_START ? span.start_ns + when.ns
                                                        : excess(span.end_ns, when.ns));
}

static struct patterns patterns_in(const struct buffer *pointers)
{
    return (struct patterns){(const char *const *)(const void *)pointers->data,
                             pointers->size / sizeof(const char *)};
}

bool filter_for(struct selection *selection, struct paths logs, struct filter *filter)
{
    const enum when_origin latest = selection->from.origin > selection->to.origin
                                        ? selection->from.origin
                                        : selection->to.origin;
    struct span span = {UINT64_MAX, 0};

    if (latest >= WHEN_AFTER_START && !find_span(logs, latest == WHEN_BEFORE_END, &span))
        return false;
    *filter =
        (struct filter){patterns_in(&selection->threads),
                        patterns_in(&selection->scopes),
                        patterns_in(&selection->events),
                        patterns_in(&selection->labels),
                        unix_ns_of(selection->from, span),
                        unix_ns_of(selection->to, span),
                        selection->words.size != 0 ? pmcsdk_buffer_string(&selection->words) : NULL,
                        patterns_in(&selection->processes)};
    if (filter->until_unix_ns != 0 && filter->until_unix_ns <= filter->from_unix_ns) {
        complain("--to must come after --from");
        return false;
    }
    return true;
}

void free_selection(struct selection *selection)
{
    pmcsdk_buffer_free(&selection->processes);
    pmcsdk_buffer_free(&selection->threads);
    pmcsdk_buffer_free(&selection->scopes);
    pmcsdk_buffer_free(&selection->events);
    pmcsdk_buffer_free(&selection->labels);
    pmcsdk_buffer_free(&selection->debug_folders);
    pmcsdk_buffer_free(&selection->words);
}
