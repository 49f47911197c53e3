/* pmcsdk diff: what changed between two sets of logs. */
#include "src/cli/commands.h"
#include "src/cli/merged.h"
#include "src/cli/selection.h"
#include "src/export/diff_formats.h"
#include "src/kern_iface/files.h"
#include "src/settings/outputs.h"

#include <errno.h>
#include <glob.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>

/* As with diff(1), 1 is an answer, and 2 is any trouble. */
enum { EXIT_REGRESSION = 1, EXIT_TROUBLE = EXIT_USAGE };
enum { FLAG_FAIL_ABOVE = FIRST_OWN_FLAG, FLAG_SAME_WORK, FLAG_VS, AN_ARGUMENT = 1 };

struct request {
    struct selection selection;
    struct buffer output_list;
    struct outputs outputs;
    bool same_work;
    double limit_percent; /* negative for none */
    glob_t logs[2];
};

/* The runs of each side, and then all of them together if there are several. */
struct reading {
    struct merged merged[2][MAX_RUNS + 1];
    struct diff_side sides[2];
};

static void print_help(void)
{
    puts(
        "usage: pmcsdk diff [FLAG...] OLD NEW\n"
        "       pmcsdk diff [FLAG...] OLD... --vs NEW...\n\n"
        "Shows the functions and scopes that changed by more than equal runs would differ. Each "
        "log\n"
        "is one run, and a folder stands for the logs in it. More runs show smaller changes.\n\n"
        "  -o, --output PATHS    also write a differential flame graph (.html), .json or .txt\n"
        "      --fail-above PERCENT\n"
        "                        exit with 1 if a function, a scope or the heap grew by more\n"
        "      --same-work       the runs did the same work, so all of them may have slowed down;\n"
        "                        otherwise the old ones are scaled to the new\n" SELECTION_HELP
        "\nThe exit status is 2 for wrong usage, or a log that cannot be read.\n\n"
        "examples:\n"
        "  pmcsdk diff yesterday.pmclog today.pmclog -o change.html\n"
        "  pmcsdk diff --same-work --fail-above 10 main.*.pmclog --vs branch.*.pmclog");
}

static bool parse_percent(const char *text, double *percent)
{
    const char *number = text + strspn(text, " +");
    const size_t length = strspn(number, "0123456789.");
    char *end = NULL;

    *percent = strtod(number, &end);
    if (length != 0 && end == number + length && end[strspn(end, " %\r\n")] == '\0')
        return true;
    complain("--fail-above is '%s': expected a percentage, such as 10 or 2.5", text);
    return false;
}

/* NULL if a diff has no such form. */
static diff_renderer *renderer_for(const struct format *format)
{
    return strcmp(format->extension, ".txt") == 0    ? pmcsdk_render_diff_text
           : strcmp(format->extension, ".html") == 0 ? pmcsdk_render_diff_html
           : strcmp(format->extension, ".json") == 0 ? pmcsdk_render_diff_json
                                                     : NULL;
}

static bool check_outputs(struct request *request)
{
    struct error error;

    if (pmcsdk_outputs_set(&request->outputs, pmcsdk_buffer_string(&request->output_list),
                           &error) != 0 ||
        pmcsdk_outputs_check_folders(&request->outputs, &error) != 0) {
        complain("%s", error.text);
        return false;
    }
    for (struct list_item item = {request->outputs.list, 0}; pmcsdk_list_next(&item);) {
        if (renderer_for(pmcsdk_format_at_end(item.text, item.length)) == NULL) {
            complain("a diff cannot be written as '%.*s'; use .html, .json or .txt",
                     (int)item.length, item.text);
            return false;
        }
    }
    return true;
}

static void add_matches(glob_t *logs, const char *pattern, int flags)
{
    glob(pattern, flags | (logs->gl_pathc != 0 ? GLOB_APPEND : 0), NULL, logs);
}

/* A path is a pattern only if nothing has that name. */
static bool add_logs(glob_t *logs, const char *path)
{
    struct buffer pattern = {0};
    struct stat file;
    const bool exists = stat(path, &file) == 0;
    const size_t before = logs->gl_pathc;

    for (const char *at = path; *at != '\0'; at++)
        pmcsdk_buffer_printf(&pattern, *at != '/' ? "\\%c" : "%c", *at);
    if (!exists) {
        add_matches(logs, path, GLOB_NOCHECK | GLOB_NOESCAPE);
    } else if (S_ISDIR(file.st_mode)) {
        pmcsdk_buffer_text(&pattern, "/*.pmclog");
        add_matches(logs, pmcsdk_buffer_string(&pattern), 0);
        pmcsdk_buffer_text(&pattern, ".gz");
        add_matches(logs, pmcsdk_buffer_string(&pattern), 0);
    } else {
        add_matches(logs, pmcsdk_buffer_string(&pattern), 0);
    }
    pmcsdk_buffer_free(&pattern);
    if (logs->gl_pathc == before)
        complain("there is no .pmclog in the folder '%s'", path);
    else if (logs->gl_pathc > MAX_RUNS)
        complain("a side has over %d logs; 'pmcsdk report LOG... -o ONE.pmclog' makes one of many",
                 MAX_RUNS);
    return logs->gl_pathc != before && logs->gl_pathc <= MAX_RUNS;
}

/* `old_count` is negative without --vs. */
static bool take_logs(struct request *request, const char **paths, int count, int old_count)
{
    bool are_taken = old_count < 0 ? count == 2 : old_count > 0 && old_count < count;

    if (!are_taken)
        complain(
            "diff needs two logs, the old and the new; or several, as in 'OLD... --vs NEW...'");
    for (int i = 0; i < count && are_taken; i++)
        are_taken = add_logs(&request->logs[i >= (old_count < 0 ? 1 : old_count)], paths[i]);
    return are_taken;
}

/* Returns an exit status, or GO_ON. */
static int parse_request(int count, char **arguments, const char **paths, struct request *request)
{
    static const struct option flags[] = {SELECTION_FLAGS,
                                          {"output", required_argument, NULL, 'o'},
                                          {"fail-above", required_argument, NULL, FLAG_FAIL_ABOVE},
                                          {"same-work", no_argument, NULL, FLAG_SAME_WORK},
                                          {"vs", no_argument, NULL, FLAG_VS},
                                          {"help", no_argument, NULL, 'h'},
                                          {NULL, 0, NULL, 0}};
    int path_count = 0, old_count = -1;

    for (int flag; (flag = next_flag(count, arguments, "-:o:e:h", flags)) != -1;) {
        if (flag == 'h') {
            print_help();
            return 0;
        }
        if (flag == AN_ARGUMENT)
            paths[path_count++] = optarg;
        else if (flag == FLAG_VS)
            old_count = path_count;
        else if (flag == 'o')
            pmcsdk_buffer_printf(&request->output_list, "%s,", optarg);
        else if (flag == FLAG_SAME_WORK)
            request->same_work = true;
        else if (flag == FLAG_FAIL_ABOVE ? !parse_percent(optarg, &request->limit_percent)
                                         : !select_by_flag(&request->selection, flag, optarg))
            return EXIT_USAGE;
    }
    while (optind < count)
        paths[path_count++] = arguments[optind++];
    return take_logs(request, paths, path_count, old_count) && check_outputs(request) ? GO_ON
                                                                                      : EXIT_USAGE;
}

/* ---- Comparing ---- */

static bool read_logs(struct request *request, struct paths logs, bool with_labels,
                      struct merged *merged)
{
    merged->debug_folders = debug_folders_of(&request->selection);
    if (!filter_for(&request->selection, logs, &merged->filter))
        return false;
    merged->filter.labels.count = with_labels ? merged->filter.labels.count : 0;
    return merge_logs(merged, logs) && !merged->had_bad_log;
}

/* Each run of a side has its own start, so a span of time holds for each, and not for them all. */
static bool read_side(struct request *request, int side, bool with_labels, struct reading *reading)
{
    const struct paths logs = {(const char *const *)request->logs[side].gl_pathv,
                               request->logs[side].gl_pathc};
    struct merged *merged = reading->merged[side];
    struct diff_side *runs = &reading->sides[side];

    for (; runs->run_count < logs.count; runs->run_count++) {
        if (!read_logs(request, (struct paths){logs.paths + runs->run_count, 1}, with_labels,
                       &merged[runs->run_count]))
            return false;
        runs->runs[runs->run_count] = &merged[runs->run_count].profile;
    }
    runs->profile = &merged[logs.count > 1 ? logs.count : 0].profile;
    return logs.count == 1 || merge_runs(&merged[logs.count], merged, logs.count);
}

/* Of each event that both sides have. `unfiltered` may be NULL. */
static bool compare(const struct request *request, const struct reading *reading,
                    const struct reading *unfiltered, struct arena *arena,
                    struct comparison *comparison)
{
    const struct profile *before = reading->sides[OLD].profile,
                         *after = reading->sides[NEW].profile;
    struct diff *diffs = ARENA_NEW(arena, struct diff, 2 * (size_t)MAX_PROFILE_EVENTS);
    uint32_t count = 0;

    for (uint32_t i = 0; i < after->event_count && diffs != NULL; i++)
        if (pmcsdk_event_named(before, after->events[i].name) != NO_INDEX)
            diffs[count++].event = after->events[i].name;
    if (count == 0 && (before->scope_count == 0 || after->scope_count == 0)) {
        complain("'%s' and '%s' have no sampled event in common, and no scopes",
                 request->logs[OLD].gl_pathv[0], request->logs[NEW].gl_pathv[0]);
        return false;
    }
    *comparison = (struct comparison){diffs, count + (count == 0), request->limit_percent, NULL, 0};
    for (uint32_t i = 0; i < comparison->diff_count && !arena->failed; i++) {
        struct diff *whole = unfiltered != NULL ? &diffs[MAX_PROFILE_EVENTS + i] : NULL;

        if (whole != NULL) {
            *whole = (struct diff){.sides = unfiltered->sides,
                                   .event = diffs[i].event,
                                   .same_work = request->same_work};
            pmcsdk_diff(whole, arena);
        }
        diffs[i].sides = reading->sides;
        diffs[i].same_work = request->same_work;
        diffs[i].unfiltered = whole;
        pmcsdk_diff(&diffs[i], arena);
    }
    if (!arena->failed)
        pmcsdk_find_regressions(comparison, arena);
    if (arena->failed)
        complain("out of memory while comparing the logs");
    return !arena->failed;
}

/* ---- Writing ---- */

static bool write_output(const struct comparison *comparison, diff_renderer *render,
                         const char *path)
{
    struct arena scratch = {0};
    struct buffer out = {0};

    render(comparison, &scratch, &out);
    const int result = scratch.failed || out.failed ? -ENOMEM
                       : strcmp(path, "-") == 0     ? write_to_stdout(out.data, out.size)
                                                    : pmcsdk_replace_file(path, out.data, out.size);
    if (result != 0)
        complain("cannot write '%s': %s", path, pmcsdk_output_errno_text(-result));
    pmcsdk_buffer_free(&out);
    pmcsdk_arena_clear(&scratch);
    return result == 0;
}

static bool write_outputs(const struct request *request, const struct comparison *comparison)
{
    const struct output_fields fields = {1, (uint64_t)time(NULL) * NS_PER_S,
                                         (int)comparison->diffs->profiles[NEW]->pid};
    bool all_written = write_output(comparison, pmcsdk_render_diff_text, "-");
    struct buffer path = {0};
    struct error error;

    for (struct list_item item = {request->outputs.list, 0}; pmcsdk_list_next(&item);
         path.size = 0) {
        const struct format *format =
            pmcsdk_output_path(&request->outputs, item, fields, &path, &error);

        if (format == NULL)
            complain("%s", error.text);
        all_written &=
            format != NULL && (strcmp(pmcsdk_buffer_string(&path), "-") == 0 ||
                               write_output(comparison, renderer_for(format), path.data));
    }
    pmcsdk_buffer_free(&path);
    return all_written;
}

static int read_and_compare(struct request *request, struct reading readings[2],
                            struct arena *arena)
{
    const bool has_labels = request->selection.labels.size != 0;
    struct comparison comparison;

    for (int side = OLD; side <= NEW; side++)
        if (!read_side(request, side, true, &readings[0]) ||
            (has_labels && !read_side(request, side, false, &readings[1])))
            return EXIT_TROUBLE;
    if (!compare(request, &readings[0], has_labels ? &readings[1] : NULL, arena, &comparison) ||
        !write_outputs(request, &comparison))
        return EXIT_TROUBLE;
    return comparison.regression_count != 0 ? EXIT_REGRESSION : 0;
}

int diff_command(int count, char **arguments)
{
    static struct request request = {.limit_percent = -1};
    static struct reading readings[2]; /* as asked, and without the labels */
    struct arena arena = {0};
    const char **paths = ARENA_NEW(&arena, const char *, (size_t)count);
    int status = paths != NULL ? parse_request(count, arguments, paths, &request) : EXIT_TROUBLE;

    if (status == GO_ON)
        status = read_and_compare(&request, readings, &arena);
    for (int side = OLD; side <= NEW; side++) {
        for (size_t i = 0; i <= MAX_RUNS; i++) {
            free_merged(&readings[0].merged[side][i]);
            free_merged(&readings[1].merged[side][i]);
        }
        globfree(&request.logs[side]);
    }
    pmcsdk_arena_clear(&arena);
    free_selection(&request.selection);
    pmcsdk_buffer_free(&request.output_list);
    return status;
}
