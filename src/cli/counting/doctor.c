/* pmcsdk doctor: what this machine offers, found out by trying, and what would unlock the rest. */
#include "src/base/buffer.h"
#include "src/cli/counting/commands.h"
#include "src/cli/counting/environment.h"
#include "src/events/event.h"
#include "src/events/libpfm.h"
#include "src/kern_iface/perf_access.h"
#include "src/kern_iface/pmus.h"
#include "src/kern_iface/proc.h"
#include "src/kern_iface/seccomp.h"

#include <inttypes.h>
#include <sched.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/utsname.h>
#include <unistd.h>

enum { MOST_COUNTERS = 40, TEXT_BYTES = 256 };

struct doctor {
    struct event_list list; /* the event that was last tried */
    struct error error;
    bool has_perf;
    struct buffer remedies;
};

static void print_help(void)
{
    puts("usage: pmcsdk doctor\n\n"
         "Says what this machine lets this user count and sample, by trying it, and gives the\n"
         "commands that would unlock the rest. It changes nothing. Run it as the server runs.\n\n"
         "examples:\n"
         "  pmcsdk doctor\n"
         "  sudo -u www-data pmcsdk doctor");
}

static void PRINTF_LIKE(2) say(const char *topic, const char *format, ...)
{
    char raw[1024], safe[sizeof raw];
    va_list arguments;

    va_start(arguments, format);
    (void)vsnprintf(raw, sizeof raw, format, arguments);
    va_end(arguments);
    pmcsdk_utf8_escape(safe, sizeof safe, raw, ESCAPE_CONTROLS);
    printf("%-22s %s\n", topic, safe);
}

static void remedy(struct doctor *doctor, const char *purpose, const char *command)
{
    if (strstr(pmcsdk_buffer_string(&doctor->remedies), command) == NULL)
        pmcsdk_buffer_printf(&doctor->remedies, "\n  # %s\n  %s\n", purpose, command);
}

static const char *yes_or_no(bool yes)
{
    return yes ? "yes" : "no";
}

/* -1 if there is no such setting. */
static long kernel_setting(const char *name)
{
    char path[TEXT_BYTES], text[24];

    (void)snprintf(path, sizeof path, "/proc/sys/kernel/%s", name);
    return pmcsdk_read_file(path, text, sizeof text) ? strtol(text, NULL, 10) : -1;
}

/* ---- Trying ---- */

static bool can_count(struct doctor *doctor, const char *text)
{
    return pmcsdk_events_parse(text, &doctor->list, &doctor->error) == 0 &&
           pmcsdk_events_check_counting(&doctor->list, &doctor->error) == 0;
}

static bool can_sample(struct doctor *doctor, const char *text)
{
    return pmcsdk_events_parse(text, &doctor->list, &doctor->error) == 0 &&
           pmcsdk_events_check_sampling(&doctor->list, 99, &doctor->error) == 0;
}

static bool start(struct group *group, const struct event *event)
{
    struct group_reading reading;

    return events_open_group(group, event, 1, sys_gettid(), REACH_THREAD) == 0 &&
           pmcsdk_group_run(group, true) == 0 && pmcsdk_group_read_afar(group, &reading) == 0;
}

/* For a breakpoint or a pinned event, which fail when there is no room rather than take turns. */
static unsigned how_many_at_once(struct doctor *doctor, const char *text)
{
    static struct group groups[MOST_COUNTERS];
    unsigned count = 0;

    if (!can_count(doctor, text))
        return 0;
    while (count < MOST_COUNTERS && start(&groups[count], &doctor->list.events[0]))
        count++;
    for (unsigned i = 0; i < MOST_COUNTERS; i++)
        pmcsdk_group_close(&groups[i]);
    return count;
}

/* ---- The system ---- */

static void examine_system(void)
{
    struct utsname system = {0};
    struct timespec tick = {0, 0};

    uname(&system);
    say("kernel", "%s %s on %s", system.sysname, system.release, system.machine);
    if (clock_getres(CLOCK_MONOTONIC_COARSE, &tick) == 0 && ns_of(tick) != 0)
        say("tick", "%" PRIu64 " Hz, which is the most that a CPU timer samples at",
            (NS_PER_S + ns_of(tick) / 2) / ns_of(tick));
}

static bool can_count_whole_cpu(void)
{
    const struct perf_event_attr attr = {
        .type = PERF_TYPE_SOFTWARE, .size = sizeof attr, .config = PERF_COUNT_SW_DUMMY};
    struct perf_handle handle = {0, 0};
    const bool opened = pmcsdk_perf_open(&handle, &attr, -1, sched_getcpu(), -1, 0) == 0;

    pmcsdk_perf_close(&handle, false);
    return opened;
}

static void examine_permissions(struct doctor *doctor)
{
    const bool filtered = pmcsdk_seccomp_is_on();
    long paranoid = 0;

    if (pmcsdk_perf_setting("paranoid", &paranoid))
        say("permissions", "uid %u, kernel.perf_event_paranoid %ld, %s seccomp filter", geteuid(),
            paranoid, filtered ? "a" : "no");
    doctor->has_perf = pmcsdk_perf_check(true, &doctor->error) == 0;
    say("perf events", "%s%s",
        doctor->has_perf ? "yes" : "no: ", doctor->has_perf ? "" : doctor->error.text);
    if (!doctor->has_perf && paranoid > 2)
        remedy(doctor, "for perf events in user mode", "sudo sysctl kernel.perf_event_paranoid=2");
    if (!doctor->has_perf && filtered) {
        remedy(doctor, "for perf events in a container", "docker run --cap-add PERFMON ...");
        remedy(doctor, "or in a unit of systemd's, after its other SystemCallFilter lines",
               "SystemCallFilter=perf_event_open");
    }
    if (!doctor->has_perf)
        return;

    const bool kernel = can_count(doctor, "page-faults:k"), whole_cpu = can_count_whole_cpu();
    say("kernel mode", "%s", yes_or_no(kernel));
    say("counts at switches", "%s", yes_or_no(whole_cpu));
    if (!kernel && paranoid > 1)
        remedy(doctor, "for ':k' and cpu-migrations", "sudo sysctl kernel.perf_event_paranoid=1");
    if (!whole_cpu && paranoid > 0)
        remedy(doctor, "for the counts of 'stat --switches'; any user may then watch every CPU",
               "sudo sysctl kernel.perf_event_paranoid=0");
}

static void examine_kernel_names(struct doctor *doctor)
{
    char text[4096];
    bool visible = false;

    if (!pmcsdk_read_file("/proc/kallsyms", text, sizeof text)) {
        say("kernel symbols", "no: there is no /proc/kallsyms");
        return;
    }
    for (const char *line = text; line != NULL; line = strchr(line + 1, '\n'))
        visible |= strtoull(line, NULL, 16) != 0;
    say("kernel symbols", "%s", yes_or_no(visible));
    if (!visible)
        remedy(doctor, "for the names of kernel frames",
               "sudo sysctl kernel.kptr_restrict=0 kernel.perf_event_paranoid=1");
}

static void examine_limits(void)
{
    struct rlimit files = {0, 0}, locked = {0, 0};
    long rate = 0, buffers_kib = 0;
    char more[64] = "any amount";

    if (pmcsdk_perf_setting("max_sample_rate", &rate))
        say("highest rate", "%ld samples a second", rate);
    if (getrlimit(RLIMIT_MEMLOCK, &locked) == 0 && locked.rlim_cur != RLIM_INFINITY)
        (void)snprintf(more, sizeof more, "%llu KiB", (unsigned long long)locked.rlim_cur / KIB);
    if (pmcsdk_perf_setting("mlock_kb", &buffers_kib))
        say("memory for buffers", "%ld KiB a CPU for each user, then %s for each process",
            buffers_kib, more);
    if (getrlimit(RLIMIT_NOFILE, &files) == 0)
        say("descriptors", "%llu, of which counters take at most a quarter",
            (unsigned long long)files.rlim_cur);
}

/* ---- The hardware ---- */

static void examine_breakpoints(struct doctor *doctor)
{
    static long variable;
    char text[TEXT_BYTES];

    (void)snprintf(text, sizeof text, "mem:0x%" PRIxPTR ":w", (uintptr_t)&variable);
    const unsigned count = how_many_at_once(doctor, text);
    if (count == 0)
        say("breakpoints", "none");
    else
        say("breakpoints", "%u, to count%s", count,
            can_sample(doctor, text) ? " or sample" : " only");
}

static void examine_names(struct doctor *doctor)
{
    bool found = false;

    if (pmcsdk_pfm_load(&doctor->error) != 0) {
        say("CPU's own names", "no: %s", doctor->error.text);
        remedy(doctor, "for the names of this CPU's own events", "sudo apt-get install libpfm4");
        return;
    }
    for (struct pfm_table table = {0}; pmcsdk_pfm_next_table(&table);) {
        if (table.is_present && table.is_core) {
            say(found ? "" : "CPU's own names", "%s (%s)", table.name, table.description);
            found = true;
        }
    }
    if (!found)
        say("CPU's own names", "no: this libpfm4 does not know the CPU; raw codes still work");
}

static void examine_reads(struct doctor *doctor, const struct pmu *pmu, const char *cycles)
{
    struct group group = {0};
    struct perf_event_mmap_page *page = NULL;
    char text[TEXT_BYTES];

    if (can_count(doctor, cycles) && start(&group, &doctor->list.events[0]))
        pmcsdk_perf_map(&group.chains[0].handles[0], 0, &page);
    if (page != NULL && page->pmc_width != 0)
        say("  width", "%u bits, widened to 64", page->pmc_width);
    else
        say("  width", "the kernel does not say; it widens them to 64 bits");
    const bool readable = page != NULL && page->cap_user_rdpmc && page->index != 0;
    say("  user-mode reads", "%s", readable ? "yes" : "no: each read is a system call");
    pmcsdk_perf_unmap(page);
    pmcsdk_group_close(&group);

    if (!pmcsdk_perf_allows_user_reads())
        remedy(doctor, "for reads without a system call", "sudo sysctl kernel.perf_user_access=1");
    if (pmcsdk_pmu_read(pmu->name, ".", "rdpmc", text, sizeof text) && text[0] == '0') {
        (void)snprintf(text, sizeof text,
                       "echo 1 | sudo tee /sys/bus/event_source/devices/%s/rdpmc", pmu->name);
        remedy(doctor, "for reads without a system call", text);
    }
}

/* Some events can use only some counters, so it tries several. */
static unsigned count_counters(struct doctor *doctor, const struct pmu *pmu)
{
    static const char *const events[] = {"instructions", "cycles", "branch-misses", "cache-misses"};
    char text[TEXT_BYTES];
    uint64_t most = 0;

    for (size_t i = 0; i < COUNT_OF(events); i++) {
        (void)snprintf(text, sizeof text, "%s/%s/D", pmu->name, events[i]);
        most = max_u64(most, how_many_at_once(doctor, text));
    }
    return (unsigned)most;
}

/* Onto a core of that kind, if we may run on any. */
static bool move_to(const struct pmu *pmu)
{
    char list[TEXT_BYTES], *rest = list;
    cpu_set_t cpus;

    if (!pmcsdk_pmu_read(pmu->name, ".", "cpus", list, sizeof list))
        return true;
    CPU_ZERO(&cpus);
    for (bool more = true; more; more = *rest++ == ',') {
        const unsigned long first = strtoul(rest, &rest, 10);
        const unsigned long last = *rest == '-' ? strtoul(rest + 1, &rest, 10) : first;

        for (unsigned long cpu = first; cpu <= last && cpu < CPU_SETSIZE; cpu++)
            CPU_SET(cpu, &cpus);
    }
    return sched_setaffinity(0, sizeof cpus, &cpus) == 0;
}

static void examine_pmu(struct doctor *doctor, const struct pmu *pmu)
{
    char cycles[TEXT_BYTES], precision[8];

    (void)snprintf(cycles, sizeof cycles, "%s/cycles/", pmu->name);

    say("PMU", "%s (type %u)", pmu->name, pmu->type);
    if (!doctor->has_perf)
        return;
    if (!can_count(doctor, cycles) || !move_to(pmu)) {
        say("  counters", "not tried: %s",
            doctor->list.events[0].refusal != 0 ? doctor->list.events[0].note
                                                : "this process may not run on its cores");
        return;
    }
    if (doctor->list.events[0].note[0] != '\0')
        say("  modes", "%s", doctor->list.events[0].note);
    say("  counters", "%u free for one event at once", count_counters(doctor, pmu));
    examine_reads(doctor, pmu, cycles);
    if (!can_sample(doctor, cycles))
        say("  sampling", "no: %s", doctor->list.events[0].note);
    else if (pmcsdk_pmu_read(pmu->name, "caps", "max_precise", precision, sizeof precision))
        say("  sampling", "yes, with precision up to %s of 3", precision);
    else
        say("  sampling", "yes");
    if (kernel_setting("nmi_watchdog") > 0)
        remedy(doctor, "for the counter that the watchdog may hold",
               "sudo sysctl kernel.nmi_watchdog=0");
}

static void examine_pmus(struct doctor *doctor)
{
    struct core_pmus cores;

    pmcsdk_core_pmus(&cores);
    for (unsigned i = 0; i < cores.count; i++)
        examine_pmu(doctor, &cores.pmus[i]);
    if (cores.count != 0)
        return;
    say("PMU", "none, so no cycles, instructions or cache misses; 'cpu' needs none");
    remedy(doctor,
           "for hardware counters in a virtual machine, on its host; in a cloud, choose a type "
           "that has a PMU",
           "qemu-system-... -accel kvm -cpu host,pmu=on");
}

int doctor_command(int count, char **arguments)
{
    static const struct option long_forms[] = {{"help", no_argument, NULL, 'h'},
                                               {NULL, 0, NULL, 0}};
    static struct doctor doctor;
    const int flag = next_flag(count, arguments, ":h", long_forms);

    if (flag == 'h')
        print_help();
    else if (flag == -1 && optind != count)
        complain("doctor takes no argument, but got '%s'", arguments[optind]);
    if (flag != -1 || optind != count)
        return flag == 'h' ? 0 : EXIT_USAGE;

    choose_sysfs();
    examine_system();
    examine_permissions(&doctor);
    examine_kernel_names(&doctor);
    examine_limits();
    if (doctor.has_perf)
        examine_breakpoints(&doctor);
    examine_names(&doctor);
    examine_pmus(&doctor);
    printf("\n%s%s",
           doctor.remedies.size != 0 ? "To unlock more:\n" : "Nothing is left to unlock.\n",
           pmcsdk_buffer_string(&doctor.remedies));
    pmcsdk_buffer_free(&doctor.remedies);
    return finish_printing();
}
