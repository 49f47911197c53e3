/* pmcsdk report: any format, from one log or many. */
#include "src/cli/commands.h"
#include "src/cli/merged.h"
#include "src/cli/raw.h"
#include "src/cli/selection.h"
#include "src/cli/source.h"
#include "src/settings/outputs.h"

#include <stdlib.h>
#include <time.h>

enum { FLAG_RAW = FIRST_OWN_FLAG, FLAG_SOURCE, FLAG_SOURCE_DIR };

struct request {
    struct selection selection;
    struct buffer output_list;
    struct outputs outputs;
    struct buffer source_folders;
    bool is_raw, with_source;
    struct paths logs;
};

static void print_help(void)
{
    puts(
        "usage: pmcsdk report [FLAG...] LOG...\n\n"
        "Merges .pmclog files, plain or gzipped, into one report. '-' is the standard input.\n\n"
        "  -o, --output PATHS    .txt, .html, .json, .folded, .pb.gz, .trace.json or .pmclog;\n"
        "                        without it, or with -, text on the standard "
        "output\n" SELECTION_HELP "      --source          put the source of the hot functions "
        "into the .html\n" SOURCE_DIR_HELP
        "      --raw             print the records, a line for each\n\n"
        "All but --from and --to may be repeated. The exit status is 1 if a log could not be read\n"
        "whole, though one that is only cut short gets a warning, and 2 for wrong usage.\n\n"
        "examples:\n"
        "  pmcsdk report server.pmclog\n"
        "  pmcsdk report workers/*.pmclog -o all.html\n"
        "  pmcsdk report crashed.pmclog --from -10s -o last.trace.json\n"
        "  pmcsdk report prod.pmclog --debug-dir build/ --scope request/parse");
}

/* An output in a log's place would lose the times of its samples, or all of it. */
static bool spares_the_logs(const struct request *request, const char *path)
{
    for (size_t i = 0; i < request->logs.count; i++) {
        if (are_one_file(path, request->logs.paths[i])) {
            complain("'%s' is one of the logs; choose another output", request->logs.paths[i]);
            return false;
        }
    }
    return true;
}

/* Returns an exit status, or GO_ON. */
static int parse_request(int count, char **arguments, struct request *request)
{
    static const struct option flags[] = {SELECTION_FLAGS,
                                          {"output", required_argument, NULL, 'o'},
                                          {"raw", no_argument, NULL, FLAG_RAW},
                                          {"source", no_argument, NULL, FLAG_SOURCE},
                                          {"source-dir", required_argument, NULL, FLAG_SOURCE_DIR},
                                          {"help", no_argument, NULL, 'h'},
                                          {NULL, 0, NULL, 0}};
    struct error error;

    for (int flag; (flag = next_flag(count, arguments, ":o:e:h", flags)) != -1;) {
        if (flag == 'h') {
            print_help();
            return 0;
        }
        if (flag == 'o')
            pmcsdk_buffer_printf(&request->output_list, "%s,", optarg);
        else if (flag == FLAG_RAW)
            request->is_raw = true;
        else if (flag == FLAG_SOURCE_DIR
                     ? !add_folder(&request->source_folders, "--source-dir", optarg)
                     : flag != FLAG_SOURCE && !select_by_flag(&request->selection, flag, optarg))
            return EXIT_USAGE;
        request->with_source |= flag == FLAG_SOURCE || flag == FLAG_SOURCE_DIR;
    }
    request->logs =
        (struct paths){(const char *const *)arguments + optind, (size_t)(count - optind)};
    if (request->logs.count == 0)
        complain("report needs a log, as in 'pmcsdk report server.pmclog'");
    else if (request->is_raw && request->selection.words.size + request->output_list.size != 0)
        complain("--raw prints every record on the standard output, and takes no filter and no -o");
    else if (pmcsdk_outputs_set(&request->outputs, pmcsdk_buffer_string(&request->output_list),
                                &error) != 0 ||
             (request->outputs.list[0] == '\0' &&
              pmcsdk_outputs_set(&request->outputs, "-", &error) != 0) ||
             pmcsdk_outputs_check_folders(&request->outputs, &error) != 0)
        complain("%s", error.text);
    else
        return GO_ON;
    return EXIT_USAGE;
}

static int write_outputs(const struct request *request, struct merged *merged)
{
    const struct output_fields fields = {1, (uint64_t)time(NULL) * NS_PER_S,
                                         (int)merged->profile.pid};
    struct buffer path = {0};
    struct error error;
    int status = merged->had_bad_log ? EXIT_FAILURE : 0;

    for (struct list_item item = {request->outputs.list, 0}; pmcsdk_list_next(&item);
         path.size = 0) {
        const struct format *format =
            pmcsdk_output_path(&request->outputs, item, fields, &path, &error);

        if (format == NULL)
            complain("%s", error.text);
        if (format != NULL && !spares_the_logs(request, pmcsdk_buffer_string(&path)))
            status = EXIT_USAGE;
        else if (format == NULL || !write_merged(merged, format, path.data, write_to_stdout))
            status = EXIT_FAILURE;
    }
    pmcsdk_buffer_free(&path);
    return status;
}

static int make_report(struct request *request)
{
    struct merged merged = {.debug_folders = debug_folders_of(&request->selection)};

    for (struct list_item item = {request->outputs.list, 0}; pmcsdk_list_next(&item);)
        prepare_for(&merged, pmcsdk_format_at_end(item.text, item.length));
    if (!filter_for(&request->selection, request->logs, &merged.filter))
        return EXIT_USAGE;
    const bool has_profile = merge_logs(&merged, request->logs);

    if (has_profile && request->with_source)
        add_hot_listings(&merged.profile, paths_in(&request->source_folders), &merged.arena);
    const int status = has_profile ? write_outputs(request, &merged) : EXIT_FAILURE;
    free_merged(&merged);
    return status;
}

int report_command(int count, char **arguments)
{
    static struct request request;
    int status = parse_request(count, arguments, &request);

    if (status == GO_ON && request.is_raw)
        status = print_records(request.logs) && !ferror(stdout) ? 0 : EXIT_FAILURE;
    else if (status == GO_ON)
        status = make_report(&request);
    free_selection(&request.selection);
    pmcsdk_buffer_free(&request.source_folders);
    pmcsdk_buffer_free(&request.output_list);
    return status;
}
