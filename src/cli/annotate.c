/* pmcsdk annotate: a function's source, with each line's share. */
#include "src/analysis/summary.h"
#include "src/cli/commands.h"
#include "src/cli/merged.h"
#include "src/cli/selection.h"
#include "src/cli/source.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

enum { FLAG_SOURCE_DIR = FIRST_OWN_FLAG, MOST_FUNCTIONS = 20, SUGGESTIONS = 3 };

struct request {
    struct selection selection;
    struct buffer source_folders;
    struct paths logs;
    char *function;
};

static void print_help(void)
{
    puts("usage: pmcsdk annotate [FLAG...] LOG... FUNCTION\n\n"
         "Prints a function's source, each line after its share of the first event. FUNCTION is a\n"
         "name, with or without its scope and parameters, or a pattern such as "
         "'Parser::*'.\n\n" SOURCE_DIR_HELP SELECTION_HELP
         "\nThe exit status is 1 if no such function has lines, and 2 for wrong usage.\n\n"
         "examples:\n"
         "  pmcsdk annotate server.pmclog edit_distance\n"
         "  pmcsdk annotate -e heap --source-dir ~/shop server.pmclog Cache::insert");
}

/* Returns an exit status, or GO_ON. */
static int parse_request(int count, char **arguments, struct request *request)
{
    static const struct option flags[] = {SELECTION_FLAGS,
                                          {"source-dir", required_argument, NULL, FLAG_SOURCE_DIR},
                                          {"help", no_argument, NULL, 'h'},
                                          {NULL, 0, NULL, 0}};

    for (int flag; (flag = next_flag(count, arguments, ":e:h", flags)) != -1;) {
        if (flag == 'h') {
            print_help();
            return 0;
        }
        if (flag == FLAG_SOURCE_DIR ? !add_folder(&request->source_folders, "--source-dir", optarg)
                                    : !select_by_flag(&request->selection, flag, optarg))
            return EXIT_USAGE;
    }
    if (count - optind < 2) {
        complain("annotate needs a log and a function, as in 'pmcsdk annotate server.pmclog main'");
        return EXIT_USAGE;
    }
    request->logs =
        (struct paths){(const char *const *)arguments + optind, (size_t)(count - optind - 1)};
    request->function = arguments[count - 1] + strspn(arguments[count - 1], " ");
    for (size_t length = strlen(request->function);
         length != 0 && strchr(" \r\n", request->function[length - 1]) != NULL;)
        request->function[--length] = '\0';
    return GO_ON;
}

/* Whether `wanted` is the function's whole name, a pattern for it, or a part of it that begins at a
 * namespace or a class and includes the unqualified name. */
static bool is_called(const struct profile_function *function, const char *wanted)
{
    char stem[256], wanted_stem[256];

    if (strcmp(function->name, wanted) == 0 || strcmp(function->linker_name, wanted) == 0 ||
        fnmatch(wanted, function->name, FNM_NOESCAPE) == 0)
        return true;
    pmcsdk_function_stem(function->name, stem, sizeof stem);
    pmcsdk_function_stem(wanted, wanted_stem, sizeof wanted_stem);
    const size_t length =
        strlen(wanted) -
        2 * (size_t)(strlen(wanted) > 2 && strcmp(wanted + strlen(wanted) - 2, "()") == 0);
    const char *part = memmem(function->name, strlen(function->name), wanted, length);

    return fnmatch(wanted_stem, stem, FNM_NOESCAPE) == 0 &&
           (strchr(wanted, '*') != NULL && strpbrk(wanted, ":(") == NULL
                ? true
                : part != NULL && (strcmp(wanted, wanted_stem) == 0 || part == function->name ||
                                   strchr(": ", part[-1]) != NULL));
}

static void suggest(const struct profile *profile, const struct summary *summary,
                    const char *wanted)
{
    struct buffer names = {0};
    size_t count = 0;

    for (int is_any = 0; is_any <= 1 && count == 0; is_any++) {
        for (uint32_t i = 0; i < summary->function_count && count < SUGGESTIONS; i++) {
            const char *name = profile->functions[summary->functions[i].function].name;

            if (is_any || strcasestr(name, wanted) != NULL)
                pmcsdk_buffer_printf(&names, "%s'%.100s'",
                                     count++ != 0 ? ", " : "; some that have are ", name);
        }
    }
    complain("no function '%s' has samples of %s%s", wanted, profile->events[0].name,
             pmcsdk_buffer_string(&names));
    pmcsdk_buffer_free(&names);
}

static bool annotate(const struct request *request, struct merged *merged)
{
    struct profile *profile = &merged->profile;
    const struct profile_function *found = NULL;
    struct buffer out = {0};
    struct summary summary;

    if (profile->event_count == 0 || !pmcsdk_summarize(profile, 0, &merged->arena, &summary)) {
        complain(profile->event_count == 0 ? "the logs have no samples" : "out of memory");
        return false;
    }
    for (uint32_t i = 0, count = 0; i < summary.function_count && count < MOST_FUNCTIONS; i++) {
        if (is_called(&profile->functions[summary.functions[i].function], request->function)) {
            found = &profile->functions[summary.functions[i].function];
            add_listings_of(profile, summary.functions[i].function,
                            paths_in(&request->source_folders), &merged->arena);
            count++;
        }
    }
    if (found == NULL)
        suggest(profile, &summary, request->function);
    else if (profile->listing_count == 0)
        complain("'%s' has no lines; build it with -g, or give --debug-dir its debug file",
                 found->name);
    if (profile->listing_count == 0)
        return false;
    pmcsdk_render_annotated(profile, 0, &merged->arena, &out);
    const bool is_written =
        !out.failed && !merged->arena.failed && write_to_stdout(out.data, out.size) == 0;

    if (!is_written)
        complain("cannot write the listing");
    pmcsdk_buffer_free(&out);
    return is_written;
}

int annotate_command(int count, char **arguments)
{
    static struct request request;
    struct merged merged = {0};
    int status = parse_request(count, arguments, &request);

    merged.debug_folders = debug_folders_of(&request.selection);
    if (status == GO_ON && !filter_for(&request.selection, request.logs, &merged.filter))
        status = EXIT_USAGE;
    if (status == GO_ON)
        status =
            merge_logs(&merged, request.logs) && annotate(&request, &merged) && !merged.had_bad_log
                ? 0
                : EXIT_FAILURE;
    free_merged(&merged);
    free_selection(&request.selection);
    pmcsdk_buffer_free(&request.source_folders);
    return status;
}
