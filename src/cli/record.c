/* pmcsdk record: runs a command with the library preloaded. */
#include "src/cli/child.h"
#include "src/cli/commands.h"
#include "src/cli/recorded.h"
#include "src/kern_iface/destination.h"
#include "src/kern_iface/mailbox.h"
#include "src/settings/endpoint.h"
#include "src/settings/record_protocol.h"
#include "src/settings/settings.h"

#include <dlfcn.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define CORE_LIBRARY "libpmcsdk"
#define HEAP_LIBRARY "libpmcsdk_heap"

enum { FIRST_LONG_FLAG = 256 };

struct flags {
    char names[SETTING_COUNT][32];
    struct option long_forms[SETTING_COUNT + 2];
    char short_forms[2 * SETTING_COUNT + 4];
};

static void describe_flags(struct flags *flags)
{
    char *letters = stpcpy(flags->short_forms, "+:h"); /* the command's own flags are not ours */

    for (int i = 0; i < SETTING_COUNT; i++) {
        const struct setting *setting = &pmcsdk_settings[i];

        (void)snprintf(flags->names[i], sizeof flags->names[i], "%s", setting->field);
        for (char *bar; (bar = strchr(flags->names[i], '_')) != NULL;)
            *bar = '-';
        flags->long_forms[i] = (struct option){
            flags->names[i], setting->argument != NULL ? required_argument : optional_argument,
            NULL, FIRST_LONG_FLAG + i};
        if (setting->flag != 0) {
            *letters++ = setting->flag;
            *letters++ = ':';
        }
    }
    flags->long_forms[SETTING_COUNT] = (struct option){"help", no_argument, NULL, 'h'};
}

static void print_help(const struct flags *flags)
{
    puts("usage: pmcsdk record [FLAG...] [--] COMMAND [ARGUMENT...]\n\n"
         "Profiles a dynamically linked program as it is, with all its children, and exits with\n"
         "its status. Without -o, prints one report for them all on stderr.\n");
    for (int i = 0; i < SETTING_COUNT; i++) {
        const struct setting *setting = &pmcsdk_settings[i];
        const char short_form[] = {'-', setting->flag, ',', '\0'};

        printf("  %-3s --%s%s%s  (%s%s%s)\n        %s\n", setting->flag != 0 ? short_form : "",
               flags->names[i], setting->argument != NULL ? " " : "",
               setting->argument != NULL ? setting->argument : "", setting->variable,
               setting->fallback[0] != '\0' ? "; default " : "", setting->fallback, setting->help);
    }
    puts("\nIn a path, %p gives each process a file of its own; %n is the number of the dump,\n"
         "and %t the time in UTC.\n\n"
         "examples:\n"
         "  pmcsdk record -- ./server --port 8080\n"
         "  pmcsdk record -F 1000 -o report.txt,flame.html -- python3 job.py\n"
         "  pmcsdk record -o 'worker.%p.pmclog' -- nginx -g 'daemon off;'\n"
         "  pmcsdk record --listen 6060 --interval 60s --keep 100 -o 'cpu.%t.pb.gz' -- ./server");
}

/* Flags beat the environment by replacing it. Returns an exit status, or GO_ON. */
static int apply_flags(int count, char **arguments, struct settings *settings)
{
    struct flags flags = {0};
    struct buffer outputs = {0};
    struct error error;
    int status = GO_ON;

    describe_flags(&flags);
    for (int flag; status == GO_ON && (flag = next_flag(count, arguments, flags.short_forms,
                                                        flags.long_forms)) != -1;) {
        const struct setting *setting = NULL;
        const char *value = optarg != NULL ? optarg : "on";
        char origin[40] = {'-', (char)flag};

        for (int i = 0; i < SETTING_COUNT; i++)
            if (flag == FIRST_LONG_FLAG + i || flag == pmcsdk_settings[i].flag)
                setting = &pmcsdk_settings[i];
        if (flag >= FIRST_LONG_FLAG)
            (void)snprintf(origin, sizeof origin, "--%s", flags.names[flag - FIRST_LONG_FLAG]);

        if (flag == 'h') {
            print_help(&flags);
            status = 0;
        } else if (setting == NULL) {
            status = EXIT_USAGE;
        } else if (pmcsdk_setting_parse(setting, origin, value, settings, &error) != 0) {
            complain("%s", error.text);
            status = EXIT_USAGE;
        } else if (setting->flag == 'o') { /* may be repeated */
            pmcsdk_buffer_printf(&outputs, "%s%s", outputs.size != 0 ? "," : "", value);
            setenv(setting->variable, pmcsdk_buffer_string(&outputs), 1);
        } else {
            setenv(setting->variable, value, 1);
        }
    }
    pmcsdk_buffer_free(&outputs);
    return status;
}

static bool prepend_to_variable(const char *variable, const char *item)
{
    const char *rest = getenv(variable);
    struct buffer value = {0};

    pmcsdk_buffer_printf(&value, rest != NULL && rest[0] != '\0' ? "%s:%s" : "%s", item, rest);
    const bool done = setenv(variable, pmcsdk_buffer_string(&value), 1) == 0 && !value.failed;
    pmcsdk_buffer_free(&value);
    return done;
}

/* In an installed tree it is in ../lib; in Bazel's output, two folders up. */
static bool find_library(const char *name, char library[PATH_MAX])
{
    static const char *const places[][2] = {{"../lib", ".1"}, {"../..", ""}};
    char tool[PATH_MAX], candidate[2 * PATH_MAX];
    char *slash = realpath("/proc/self/exe", tool) != NULL ? strrchr(tool, '/') : NULL;

    for (size_t i = 0; i < COUNT_OF(places) && slash != NULL; i++) {
        *slash = '\0';
        (void)snprintf(candidate, sizeof candidate, "%s/%s/%s%s", tool, places[i][0], name,
                       places[i][1]);
        if (realpath(candidate, library) != NULL)
            return true;
    }
    complain("cannot find %s; it belongs in ../lib, beside this tool's folder", name);
    return false;
}

/* Says where the endpoint's library is. Only the command loads it, and its children do not. The
 * port is tried here, because a command that could not have it would run on without a profiler. */
static bool offer_http_library(union address address)
{
    char library[PATH_MAX];
    struct error error;

    if (!address_is_set(&address))
        return true;
    const int fd = pmcsdk_address_listen(&address, &error);
    if (fd < 0) {
        complain("%s", error.text);
        return false;
    }
    close(fd);
    return find_library(ENDPOINT_LIBRARY, library) &&
           setenv(RECORD_ENDPOINT_VARIABLE, library, 1) == 0;
}

/* glibc's loader expands $PLATFORM, and finds there the library, or an empty one if it is for
 * another CPU or word size. musl's takes the path as it stands, and ignores a preload that it
 * cannot find. `library` stays as it is if the tree has no entry for this machine. */
static void choose_by_platform(const char *stem, char library[PATH_MAX])
{
    char path[PATH_MAX];
    const int length = snprintf(path, sizeof path, "%.*s/pmcsdk/$PLATFORM/%s_record.so",
                                (int)(strrchr(library, '/') - library), library, stem);

    /* This looks for the file as the command's loader will, and loads nothing. */
    (void)dlerror();
    if (length < (int)sizeof path &&
        (dlopen(path, RTLD_LAZY | RTLD_NOLOAD) != NULL || dlerror() == NULL))
        memcpy(library, path, (size_t)length + 1);
}

/* It goes before the user's own preloads. */
static bool preload(const char *stem)
{
    char name[32], library[PATH_MAX];

    (void)snprintf(name, sizeof name, "%s.so", stem);
    if (!find_library(name, library))
        return false;
    if (strpbrk(library, ":;") != NULL) {
        complain("the loader cannot preload '%s', because of the ':' or ';' in it; move the tree",
                 library);
        return false;
    }
    choose_by_platform(stem, library);
    if (strchr(library, ' ') == NULL)
        return prepend_to_variable("LD_PRELOAD", library);
    /* LD_PRELOAD splits at a space too, but the search path does not. */
    char *slash = strrchr(library, '/');
    *slash = '\0';
    return prepend_to_variable("LD_LIBRARY_PATH", library) &&
           prepend_to_variable("LD_PRELOAD", slash + 1);
}

static bool needs_allocations(const struct event_list *list)
{
    for (unsigned i = 0; i < list->count; i++)
        if (list->events[i].kind == EVENT_HEAP)
            return true;
    return false;
}

/* AddressSanitizer would refuse to run behind us, though we pass on every call that it needs. */
static bool preload_libraries(const struct settings *settings)
{
    return prepend_to_variable("ASAN_OPTIONS", "verify_asan_link_order=0") &&
           preload(CORE_LIBRARY) &&
           (!(needs_allocations(&settings->events) ||
              needs_allocations(&settings->scope_counters)) ||
            preload(HEAP_LIBRARY));
}

/* The descriptor stays open for as long as the tool lives. Without it, only forked processes are in
 * the command's tree. */
static void offer_mailbox(const struct settings *settings, const struct spool *spool)
{
    const int fd = address_is_set(&settings->listen) || settings->outputs.is_for_tree
                       ? pmcsdk_mailbox_make_file(key_of_spool(spool->main.path))
                       : -1;
    char path[64];

    (void)snprintf(path, sizeof path, "/proc/%d/fd/%d", getpid(), fd);
    if (fd >= 0)
        setenv(RECORD_MAILBOX_VARIABLE, path, 1);
    else
        unsetenv(RECORD_MAILBOX_VARIABLE);
}

static void explain_no_profile(const struct spool *spool, const struct child *child,
                               const char *command)
{
    if (!spool_was_reached(spool))
        complain("'%s' was not profiled: it is static, set-uid, or built for another C library or "
                 "word size",
                 command);
    else if (child->signal != 0)
        complain("'%s' was ended by %s before it had logged a sample", command,
                 pmcsdk_signal_name(child->signal).text);
    else
        complain("'%s' left no profile: before its first sample was logged, it executed a program "
                 "that cannot be profiled, or ended without calling exit()",
                 command);
}

static void tell_of_survivor(pid_t pid, const char *command, const struct outputs *outputs)
{
    char files[64] = "the outputs, with its pid in their names,";

    if (outputs->list[0] == '\0')
        (void)snprintf(files, sizeof files, "pmcsdk.%d.txt", pid);
    complain("'%s' left process %d running in the background, which will write %s when it ends; "
             "for one report, keep a daemon in the foreground",
             command, pid, files);
}

/* False if some of the profile is lost. */
static bool report(const struct spool *spool, const struct child *child, const char *command,
                   const struct settings *settings)
{
    const struct outputs *outputs = &settings->outputs;
    const enum recorded recorded =
        write_recorded(spool, outputs, child->pid, settings->interval_ns != 0);
    const pid_t survivor = spool_find_survivor(spool);
    int code = 0;
    const unsigned failures = spool_count_failures(spool, &code);

    if (failures != 0 && code == RECORD_HEAP_UNSEEN)
        complain(
            "%s, because the allocations of %u process%s could not be seen; with 'heap?', such "
            "a one is profiled without its heap",
            recorded == RECORDED_NOTHING ? "there is no report" : "the report is incomplete",
            failures, failures == 1 ? "" : "es");
    else if (failures != 0)
        complain("%s, because %u process%s could not write %s: %s%s",
                 recorded == RECORDED_NOTHING ? "there is no report" : "the report is incomplete",
                 failures, failures == 1 ? "" : "es", failures == 1 ? "its log" : "their logs",
                 pmcsdk_output_errno_text(code),
                 code == ENOSPC || code == EDQUOT ? "; make room, or set TMPDIR" : "");
    else if (recorded == RECORDED_NOTHING && survivor == 0)
        explain_no_profile(spool, child, command);
    /* With outputs, a stray background job is not worth a line. */
    if (survivor != 0 &&
        (recorded == RECORDED_NOTHING || outputs->list[0] == '\0' || getsid(survivor) != getsid(0)))
        tell_of_survivor(survivor, command, outputs);
    return failures == 0 && recorded != RECORDED_NOT_WRITTEN;
}

int record_command(int count, char **arguments)
{
    static struct settings settings;
    struct spool spool;
    struct error error;

    pmcsdk_outputs_start_here(&settings.outputs);
    const int status = apply_flags(count, arguments, &settings);
    if (status != GO_ON)
        return status;
    if (optind == count) {
        complain("record needs a command to run, as in 'pmcsdk record -- ./server'");
        return EXIT_USAGE;
    }
    if (pmcsdk_settings_read(NULL, &settings, &error) != 0 ||
        pmcsdk_settings_check_events(&settings, &error) != 0) {
        complain("%s", error.text);
        return EXIT_USAGE;
    }
    if (!offer_http_library(settings.listen) || !preload_libraries(&settings) ||
        !spool_create(&spool))
        return EXIT_OWN_FAILURE;

    setenv(RECORD_DIRECTORY_VARIABLE, settings.outputs.directory, 1);
    setenv(RECORD_SPOOL_VARIABLE, spool.main.path, 1);
    offer_mailbox(&settings, &spool);
    const struct child child = run_child(arguments + optind, RECORD_PID_VARIABLE);
    const bool is_lost = child.ran && !report(&spool, &child, arguments[optind], &settings);
    spool_remove(&spool);
    return is_lost && child.status == 0 ? EXIT_OWN_FAILURE : child.status;
}
