/* pmcsdk stat: counts events while a command runs. */
#include "src/cli/child.h"
#include "src/cli/counting/commands.h"
#include "src/cli/counting/environment.h"
#include "src/cli/counting/exits.h"
#include "src/cli/counting/stat_output.h"
#include "src/cli/counting/switches.h"

#include <errno.h>
#include <string.h>

#define DEFAULT_EVENTS                                                                             \
    "task-clock?,context-switches,cpu-migrations?,page-faults?,cycles?,instructions?,branches?,"   \
    "branch-misses?"

enum { MAX_OUTPUTS = 8 };
enum { FLAG_JSON = 256, FLAG_EXITS, FLAG_SWITCHES };

struct stat_job {
    struct run run; /* first, so that its `report` can find the job */
    struct buffer events;
    struct event_list list;
    unsigned output_count;
    struct stat_output outputs[MAX_OUTPUTS]; /* the first is stderr */
    struct counter_set set;                  /* unless each thread has its own, for the exits */
    struct exit_watch exits;
    struct switch_watch switches;
    uint64_t last_reading_ns;
};

static void print_help(void)
{
    puts("usage: pmcsdk stat [FLAG...] [--] COMMAND [ARGUMENT...]\n\n"
         "Counts events in a command, its threads and its children, prints the totals on stderr,\n"
         "and exits with its status.\n\n"
         "  -e, --events EVENTS  in perf's syntax; a trailing '?' makes one optional. May be\n"
         "                       repeated. By default, those of 'perf stat' that work here\n"
         "      --exits          also give each thread's counts at its exit; traces the command\n"
         "      --switches       also give every context switch, and with privilege what the\n"
         "                       thread counted while it had the CPU\n"
         "      --json           print JSON instead\n"
         "  -o, --output PATHS   also write to these, separated by commas: .txt, .json, .pmclog\n\n"
         "examples:\n"
         "  pmcsdk stat -- make -j8\n"
         "  pmcsdk stat -e '{cycles,instructions}?,page-faults' --exits -- ./server\n"
         "  pmcsdk stat --switches -o run.pmclog -- ./server");
}

/* ---- Flags ---- */

static int add_outputs(struct stat_job *job, char *paths)
{
    for (char *path; (path = strsep(&paths, ",")) != NULL;) {
        path += strspn(path, " ");
        for (char *end = strchr(path, '\0'); end != path && end[-1] == ' ';)
            *--end = '\0';
        if (path[0] == '\0' || strcmp(path, "-") == 0)
            continue;
        if (stat_format_of(path) == NULL) {
            complain("stat cannot write '%s'; end its name in .txt, .json or .pmclog", path);
            return EXIT_USAGE;
        }
        if (job->output_count == MAX_OUTPUTS) {
            complain("stat writes at most %d files", MAX_OUTPUTS - 1);
            return EXIT_USAGE;
        }
        job->outputs[job->output_count++] =
            (struct stat_output){.format = stat_format_of(path), .path = path};
    }
    return GO_ON;
}

static int apply_flag(struct stat_job *job, int flag)
{
    switch (flag) {
    case 'e':
        pmcsdk_buffer_printf(&job->events, "%s%s", job->events.size != 0 ? "," : "", optarg);
        return GO_ON;
    case 'o':
        return add_outputs(job, optarg);
    case FLAG_JSON:
        job->outputs[0].format = &stat_as_json;
        return GO_ON;
    case FLAG_EXITS:
        job->run.with_exits = true;
        return GO_ON;
    case FLAG_SWITCHES:
        job->run.with_switches = true;
        return GO_ON;
    case 'h':
        print_help();
        return 0;
    default:
        return EXIT_USAGE;
    }
}

/* Returns an exit status, or GO_ON. */
static int read_flags(struct stat_job *job, int count, char **arguments)
{
    static const struct option long_forms[] = {
        {"events", required_argument, NULL, 'e'},
        {"output", required_argument, NULL, 'o'},
        {"json", no_argument, NULL, FLAG_JSON},
        {"exits", no_argument, NULL, FLAG_EXITS},
        {"switches", no_argument, NULL, FLAG_SWITCHES},
        {"help", no_argument, NULL, 'h'},
        {NULL, 0, NULL, 0},
    };
    int status = GO_ON;

    job->outputs[job->output_count++].format = &stat_as_text;
    for (int flag;
         status == GO_ON && (flag = next_flag(count, arguments, "+:he:o:", long_forms)) != -1;)
        status = apply_flag(job, flag);
    if (status == GO_ON && optind == count) {
        complain("stat needs a command to run, as in 'pmcsdk stat -- make'");
        return EXIT_USAGE;
    }
    job->run.command = arguments + optind;
    return status;
}

/* ---- Counting ---- */

/* Only perf can tell the CPU time of one thread of another process. */
static void count_cpu_by_perf(struct event_list *list)
{
    struct event clock;
    struct error ignored;

    pmcsdk_event_parse("task-clock", &clock, &ignored);
    for (unsigned i = 0; i < list->count; i++) {
        if (list->events[i].kind == EVENT_CPU) {
            list->events[i].kind = clock.kind;
            list->events[i].code = clock.code;
        }
    }
}

static int choose_events(struct stat_job *job)
{
    const char *text = job->events.size != 0 ? pmcsdk_buffer_string(&job->events) : DEFAULT_EVENTS;
    struct error error;
    int result = pmcsdk_events_parse(text, &job->list, &error);
    const bool is_wrong = result != 0;

    job->run.list = &job->list;
    if (result == 0 && (job->run.with_exits || job->run.with_switches))
        count_cpu_by_perf(&job->list);
    if (result == 0)
        result = pmcsdk_events_check_counting(&job->list, &error);
    if (result == 0)
        return GO_ON;
    complain("%s", error.text);
    return is_wrong ? EXIT_USAGE : EXIT_OWN_FAILURE;
}

static void report_reading(struct run *run, struct reading *reading)
{
    struct stat_job *job = (struct stat_job *)run;

    if (reading->occasion == LOG_EXIT && run->with_switches)
        switches_catch_up(&job->switches, run->start_ns + reading->time_ns);
    /* A switch that another CPU was just then recording comes a moment late. */
    reading->time_ns = job->last_reading_ns = max_u64(reading->time_ns, job->last_reading_ns);
    for (unsigned i = 0; i < job->output_count; i++)
        stat_output_add(&job->outputs[i], run, reading);
}

/* Many CPUs or threads need many descriptors. Returns the limit as it was. */
static struct rlimit take_all_descriptors(void)
{
    struct rlimit limit = {RLIM_INFINITY, RLIM_INFINITY};

    if (getrlimit(RLIMIT_NOFILE, &limit) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max});
    return limit;
}

/* The counters are the tool's, on which they never run, and the command inherits them. */
static bool open_counters(struct stat_job *job)
{
    const struct rlimit for_command = take_all_descriptors();
    struct error error;
    int result = 0;

    job->run.report = report_reading;
    if (!job->run.with_exits)
        result = pmcsdk_set_open(&job->set, &job->list, sys_gettid(), REACH_COMMAND, &error);
    if (result == 0 && job->run.with_switches)
        result = switches_open(&job->switches, &job->run, &error);
    setrlimit(RLIMIT_NOFILE, &for_command);
    if (result != 0)
        complain("%s", error.text);
    return result == 0;
}

static bool on_fork(pid_t pid, void *argument)
{
    struct stat_job *job = argument;

    take_all_descriptors();
    return exits_attach(&job->exits, &job->run, pid);
}

static void on_change(const siginfo_t *info, void *job)
{
    exits_notice(&((struct stat_job *)job)->exits, info);
}

static void on_poll(void *job)
{
    switches_poll(&((struct stat_job *)job)->switches);
}

static void take_totals(struct stat_job *job, const struct rusage *usage)
{
    const struct switches switches = {excess((uint64_t)usage->ru_nvcsw, job->exits.stops),
                                      (uint64_t)usage->ru_nivcsw};
    struct run *run = &job->run;
    struct timed_count inherited[MAX_EVENTS];
    const struct timed_count *counts = run->with_exits ? job->exits.totals : inherited;
    const int result = run->with_exits ? 0 : pmcsdk_set_read(&job->set, false, inherited);
    bool was_shut_out = false;

    run->user_ns = ns_of_timeval(usage->ru_utime);
    run->system_ns = ns_of_timeval(usage->ru_stime);
    set_switch_counts(&run->totals, &job->list, switches);
    for (unsigned i = 0; i < job->list.count; i++) {
        const struct event *event = &job->list.events[i];

        if (event->refusal != 0 || event->kind == EVENT_RUSAGE)
            continue;
        if (event->kind == EVENT_CPU)
            set_count(&run->totals, i,
                      (struct timed_count){.value = run->user_ns + run->system_ns});
        else if (result == 0 && counts[i].enabled_ns != 0)
            set_count(&run->totals, i, counts[i]);
        else
            was_shut_out = true;
    }
    if (result != 0)
        pmcsdk_fail(next_note(run), 0, "the counters cannot be read: %s", strerror(-result));
    else if (was_shut_out)
        pmcsdk_fail(
            next_note(run), 0,
            "the kernel kept the counters out of the command, as it does if that is set-uid");
}

static int count_command(struct stat_job *job)
{
    struct run *run = &job->run;
    const struct child_watcher watcher = {
        run->with_exits ? on_fork : NULL, run->with_exits ? on_change : NULL,
        run->with_switches ? on_poll : NULL, job->switches.taps.ready_fd, job};
    bool written = true;

    run->start_unix_ns = sys_clock_ns(CLOCK_REALTIME);
    run->start_ns = sys_now_ns();
    const struct child child = run_watched_child(run->command, &watcher);
    run->elapsed_ns = sys_now_ns() - run->start_ns;
    run->pid = child.pid;
    run->status = child.status;
    if (!child.ran)
        return child.status;

    if (run->with_switches)
        switches_finish(&job->switches);
    if (run->with_exits)
        exits_finish(&job->exits);
    run->elapsed_ns = max_u64(run->elapsed_ns, job->last_reading_ns);
    take_totals(job, &child.usage);
    for (unsigned i = 0; i < job->output_count; i++)
        written = stat_output_write(&job->outputs[i], run) && written;
    return written || child.status != 0 ? child.status : EXIT_OWN_FAILURE;
}

int stat_command(int count, char **arguments)
{
    static struct stat_job job;
    int status = read_flags(&job, count, arguments);

    choose_sysfs();
    if (status == GO_ON)
        status = choose_events(&job);
    for (unsigned i = 0; status == GO_ON && i < job.output_count; i++)
        status = stat_output_open(&job.outputs[i], &job.run) ? GO_ON : EXIT_OWN_FAILURE;
    if (status == GO_ON)
        status = open_counters(&job) ? count_command(&job) : EXIT_OWN_FAILURE;

    switches_close(&job.switches);
    pmcsdk_set_close(&job.set);
    for (unsigned i = 0; i < job.output_count; i++)
        stat_output_close(&job.outputs[i]);
    pmcsdk_buffer_free(&job.events);
    return status;
}
