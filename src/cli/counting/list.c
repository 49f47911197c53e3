/* pmcsdk list: the events, each of which is tried. */
#include "src/arch/ppc7450/events.h"
#include "src/base/buffer.h"
#include "src/cli/counting/commands.h"
#include "src/cli/counting/environment.h"
#include "src/events/generic.h"
#include "src/events/libpfm.h"
#include "src/events/nearest.h"
#include "src/kern_iface/pmus.h"

#include <errno.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { NAME_COLUMNS = 58, LINE_COLUMNS = 100, MAX_REASONS = 6, TEXT_BYTES = 1024 };
enum { FLAG_PMU = 256, FLAG_PMUS };

struct listing {
    const char *pmu, *pattern; /* NULL for any */
    bool only_pmus;

    struct nearest nearest_pmu, nearest_event;
    bool found_pmu;
    char heading[TEXT_BYTES]; /* printed before the section's first event */
    unsigned shown;
    struct event_list one;
    unsigned reason_count;
    struct {
        unsigned events;
        char text[sizeof(struct error)];
    } reasons[MAX_REASONS];
};

static void print_help(void)
{
    puts("usage: pmcsdk list [--pmu NAME] [PATTERN]\n"
         "       pmcsdk list --pmus\n\n"
         "Shows events with their encodings and descriptions, and tries whether each works here.\n"
         "PATTERN is a part of a name or a description, or a glob for a name, in any case.\n\n"
         "  --pmu NAME  only those of one PMU or table, which need not be this machine's\n"
         "  --pmus      the names that --pmu takes\n\n"
         "examples:\n"
         "  pmcsdk list tlb\n"
         "  pmcsdk list 'L1-*-misses'\n"
         "  pmcsdk list --pmu ppc7450 branch");
}

/* ---- Printing ---- */

/* Sysfs and libpfm4 are not ours, so their text is made safe. */
static void print_wrapped(const char *text)
{
    enum { INDENT = 6, WIDTH = LINE_COLUMNS - INDENT };
    char safe[4 * TEXT_BYTES];

    pmcsdk_utf8_escape(safe, sizeof safe, text, ESCAPE_CONTROLS);
    for (const char *rest = safe; *(rest += strspn(rest, " ")) != '\0';) {
        const char *space = strlen(rest) > WIDTH ? memrchr(rest, ' ', WIDTH + 1) : NULL;
        const int length = (int)(space != NULL ? (size_t)(space - rest) : strlen(rest));

        printf("%*s%.*s\n", INDENT, "", length, rest);
        rest += length;
    }
}

static void note_reason(struct listing *listing, const char *text)
{
    unsigned at = 0;

    while (at < listing->reason_count && strcmp(listing->reasons[at].text, text) != 0)
        at++;
    if (at == MAX_REASONS)
        return;
    listing->reason_count += at == listing->reason_count;
    listing->reasons[at].events++;
    (void)snprintf(listing->reasons[at].text, sizeof listing->reasons[at].text, "%s", text);
}

/* Returns whether it works, in a word. */
static const char *try_event(struct listing *listing, const char *text, char encoding[TEXT_BYTES])
{
    struct event *event = &listing->one.events[0];
    struct error error;

    listing->one.count = 1;
    encoding[0] = '\0';
    if (pmcsdk_event_parse(text, event, &error) != 0) {
        note_reason(listing, "it needs more unit masks, or a value; 'pmcsdk stat -e' says which");
        return "no";
    }
    const int result = is_observed(event) || event->kind == EVENT_HEAP
                           ? 0
                           : pmcsdk_events_check_counting(&listing->one, &error);
    pmcsdk_event_encoding(event, encoding, TEXT_BYTES);
    if (result != 0)
        note_reason(listing, event->note);
    return result == 0 ? "yes" : result == -EACCES || result == -EPERM ? "denied" : "no";
}

static bool matches(const char *pattern, const char *name, const char *description)
{
    if (pattern == NULL)
        return true;
    if (strpbrk(pattern, "*?[") != NULL)
        return fnmatch(pattern, name, FNM_CASEFOLD) == 0 ||
               (strstr(name, "::") != NULL &&
                fnmatch(pattern, strstr(name, "::") + 2, FNM_CASEFOLD) == 0);
    return strcasestr(name, pattern) != NULL || strcasestr(description, pattern) != NULL;
}

/* `example` is what to try, where `name` is only a form. */
static void show(struct listing *listing, const char *name, const char *example,
                 const char *description)
{
    char encoding[TEXT_BYTES], safe[TEXT_BYTES];

    if (!matches(listing->pattern, name, description)) {
        pmcsdk_nearest_offer(name, &listing->nearest_event);
        return;
    }
    const char *works = try_event(listing, example != NULL ? example : name, encoding);
    if (listing->shown++ == 0)
        printf("%-*s   %-6s  %s\n", NAME_COLUMNS, "EVENT", "WORKS", "ENCODING");
    if (listing->heading[0] != '\0')
        printf("\n%s\n", listing->heading);
    listing->heading[0] = '\0';
    pmcsdk_utf8_escape(safe, sizeof safe, name, ESCAPE_CONTROLS);
    printf("  %-*s %-6s  %s\n", NAME_COLUMNS, safe, works,
           example == NULL && encoding[0] != '\0' ? encoding : "-");
    print_wrapped(description);
}

/* Whether to show its events. */
static bool begin_section(struct listing *listing, const char *name, const char *description,
                          bool is_present)
{
    char raw[TEXT_BYTES];

    (void)snprintf(raw, sizeof raw, listing->only_pmus ? "%-28s %s%s" : "%s: %s%s", name,
                   description, is_present ? "" : " (not this machine's)");
    pmcsdk_utf8_escape(listing->heading, sizeof listing->heading, raw, ESCAPE_CONTROLS);
    if (listing->only_pmus) {
        if (matches(listing->pattern, name, description))
            listing->shown += puts(listing->heading) >= 0;
        return false;
    }
    if (listing->pmu == NULL)
        return is_present;
    pmcsdk_nearest_offer(name, &listing->nearest_pmu);
    listing->found_pmu |= strcasecmp(listing->pmu, name) == 0;
    return strcasecmp(listing->pmu, name) == 0;
}

/* ---- The sections ---- */

static void show_generic(struct listing *listing, bool hardware)
{
    struct generic_event event;
    char description[TEXT_BYTES];

    for (unsigned i = 0; pmcsdk_generic_at(i, &event); i++) {
        const bool is_cache = event.type == PERF_TYPE_HW_CACHE;

        if (hardware != (is_cache || event.type == PERF_TYPE_HARDWARE))
            continue;
        (void)snprintf(description, sizeof description, "%s%s%s%s",
                       !is_cache                               ? ""
                       : strstr(event.name, "-misses") != NULL ? "misses "
                                                               : "accesses ",
                       event.description, event.aliases != NULL ? "; also " : "",
                       event.aliases != NULL ? event.aliases : "");
        show(listing, event.name, NULL, description);
    }
}

static void list_portable(struct listing *listing)
{
    static long variable;
    char breakpoint[64];

    (void)snprintf(breakpoint, sizeof breakpoint, "mem:0x%" PRIxPTR ":w", (uintptr_t)&variable);
    if (begin_section(listing, "software", "what the kernel counts itself", true))
        show_generic(listing, false);
    if (begin_section(listing, "breakpoint", "the CPU's debug registers", true))
        show(listing, "mem:ADDRESS[/LENGTH][:w|rw|x]", breakpoint,
             "a breakpoint: each write to, access to or execution of an address");
    if (begin_section(listing, "hardware", "names that the kernel translates for each CPU", true)) {
        show_generic(listing, true);
        show(listing, "interrupts", NULL, "hardware interrupts taken");
    }
}

static void add_name(const char *name, void *names)
{
    char padded[EVENT_NAME_BYTES] = "";

    (void)snprintf(padded, sizeof padded, "%s", name);
    pmcsdk_buffer_add(names, padded, sizeof padded);
}

static int compare_names(const void *a, const void *b)
{
    return strcmp(a, b);
}

/* The names in a folder of a PMU, each in EVENT_NAME_BYTES; or with no PMU, those of the PMUs. */
static struct buffer sorted_names(const char *pmu, const char *folder)
{
    struct buffer names = {0};

    if (pmu != NULL)
        pmcsdk_each_in_pmu(pmu, folder, add_name, &names);
    else
        pmcsdk_each_pmu(add_name, &names);
    if (names.size != 0)
        qsort(names.data, names.size / EVENT_NAME_BYTES, EVENT_NAME_BYTES, compare_names);
    return names;
}

static void list_sysfs_pmu(struct listing *listing, const char *pmu)
{
    struct buffer events = sorted_names(pmu, "events"), terms = sorted_names(pmu, "format");
    struct buffer about = {0};
    char name[TEXT_BYTES], definition[TEXT_BYTES];

    pmcsdk_buffer_text(&about, "from sysfs");
    for (size_t at = 0; at < terms.size; at += EVENT_NAME_BYTES)
        pmcsdk_buffer_printf(&about, "%s%s", at == 0 ? ", with the terms " : ", ", terms.data + at);
    const bool wanted = (events.size != 0 || terms.size != 0) &&
                        begin_section(listing, pmu, pmcsdk_buffer_string(&about), true);
    for (size_t at = 0; wanted && at < events.size; at += EVENT_NAME_BYTES) {
        (void)snprintf(name, sizeof name, "%s/%s/", pmu, events.data + at);
        if (pmcsdk_pmu_read(pmu, "events", events.data + at, definition, sizeof definition))
            show(listing, name, NULL, definition);
    }
    pmcsdk_buffer_free(&about);
    pmcsdk_buffer_free(&terms);
    pmcsdk_buffer_free(&events);
}

static void list_sysfs(struct listing *listing)
{
    struct buffer pmus = sorted_names(NULL, NULL);

    for (size_t at = 0; at < pmus.size; at += EVENT_NAME_BYTES)
        list_sysfs_pmu(listing, pmus.data + at);
    pmcsdk_buffer_free(&pmus);
}

struct table_listing {
    struct listing *listing;
    const struct pfm_table *table;
};

static void show_entry(const struct pfm_entry *entry, void *argument)
{
    const struct table_listing *in = argument;
    const bool has_mask = entry->mask != NULL;
    char name[TEXT_BYTES], description[TEXT_BYTES];

    (void)snprintf(name, sizeof name, "%s::%s%s%s", in->table->name, entry->event,
                   has_mask ? ":" : "", has_mask ? entry->mask : "");
    (void)snprintf(description, sizeof description, "%s%s%s", entry->description,
                   has_mask ? " | " : "", has_mask ? entry->mask_description : "");
    pmcsdk_nearest_offer(entry->event, &in->listing->nearest_event);
    show(in->listing, name, NULL, description);
}

static void list_libpfm(struct listing *listing)
{
    struct error error;
    char about[TEXT_BYTES];

    if (pmcsdk_pfm_load(&error) != 0) {
        complain("%s", error.text);
        return;
    }
    for (struct pfm_table table = {0}; pmcsdk_pfm_next_table(&table);) {
        const int counters = table.counters + (table.fixed_counters > 0 ? table.fixed_counters : 0);

        (void)snprintf(about, sizeof about, counters > 0 ? "%s, with %d counters" : "%s",
                       table.description, counters);
        if (begin_section(listing, table.name, about, table.is_present))
            pmcsdk_pfm_each_entry(&table, show_entry, &(struct table_listing){listing, &table});
    }
}

static void show_ppc7450_event(struct listing *listing, const struct ppc7450_event *event)
{
    const struct ppc7450_event *end = pmcsdk_ppc7450_events + pmcsdk_ppc7450_event_count;
    struct buffer about = {0};
    char name[TEXT_BYTES];

    for (const struct ppc7450_event *row = event; row < end; row++) {
        const char *before = " on counter ";

        if (strcmp(row->name, event->name) != 0)
            continue;
        pmcsdk_buffer_printf(&about, "%scode %u", row != event ? ", or " : "", row->code);
        for (unsigned counter = 0; counter < PPC7450_COUNTERS; counter++) {
            if (row->counters >> counter & 1) {
                pmcsdk_buffer_printf(&about, "%s%u", before, counter + 1);
                before = "/";
            }
        }
    }
    if (pmcsdk_ppc7450_takes_threshold(event))
        pmcsdk_buffer_text(&about, "; takes :threshold=N");
    (void)snprintf(name, sizeof name, PPC7450_TABLE "::%s", event->name);
    show(listing, name, NULL, pmcsdk_buffer_string(&about));
    pmcsdk_buffer_free(&about);
}

static void list_ppc7450(struct listing *listing)
{
    if (!begin_section(listing, PPC7450_TABLE, "PowerPC 7450, with 6 counters",
                       pmcsdk_ppc7450_is_present()))
        return;
    for (size_t i = 0; i < pmcsdk_ppc7450_event_count; i++)
        if (pmcsdk_ppc7450_find(pmcsdk_ppc7450_events[i].name) == &pmcsdk_ppc7450_events[i])
            show_ppc7450_event(listing, &pmcsdk_ppc7450_events[i]);
}

/* ---- The command ---- */

static int conclude(struct listing *listing)
{
    for (unsigned i = 0; i < listing->reason_count; i++) {
        printf("\n%u of these %s not work:\n", listing->reasons[i].events,
               listing->reasons[i].events == 1 ? "does" : "do");
        print_wrapped(listing->reasons[i].text);
    }
    if (listing->pmu != NULL && !listing->found_pmu && !listing->only_pmus) {
        complain("there is no PMU or table '%s'; %s", listing->pmu,
                 pmcsdk_nearest_advice(&listing->nearest_pmu, "see 'pmcsdk list --pmus'"));
        return EXIT_USAGE;
    }
    if (listing->shown == 0 && listing->pattern != NULL)
        complain("nothing matches '%s'; %s", listing->pattern,
                 pmcsdk_nearest_advice(&listing->nearest_event, "try a shorter pattern"));
    else if (listing->shown == 0)
        complain("'%s' names no events; give its terms, which 'pmcsdk list --pmus' shows",
                 listing->pmu);
    return listing->shown == 0 ? EXIT_FAILURE : finish_printing();
}

int list_command(int count, char **arguments)
{
    static const struct option long_forms[] = {
        {"pmu", required_argument, NULL, FLAG_PMU},
        {"pmus", no_argument, NULL, FLAG_PMUS},
        {"help", no_argument, NULL, 'h'},
        {NULL, 0, NULL, 0},
    };
    static struct listing listing;

    for (int flag; (flag = next_flag(count, arguments, ":h", long_forms)) != -1;) {
        if (flag == 'h')
            print_help();
        if (flag == 'h' || flag == '?')
            return flag == 'h' ? 0 : EXIT_USAGE;
        listing.only_pmus |= flag == FLAG_PMUS;
        listing.pmu = flag == FLAG_PMU ? optarg : listing.pmu;
    }
    if (count - optind > 1) {
        complain("list takes one pattern, not also '%s'; quote a glob", arguments[optind + 1]);
        return EXIT_USAGE;
    }
    listing.pattern = arguments[optind];
    listing.nearest_pmu.typed = listing.pmu;
    listing.nearest_event.typed = listing.pattern != NULL ? listing.pattern : "";

    choose_sysfs();
    setenv("LIBPFM_ENCODE_INACTIVE", "1", 1);
    list_portable(&listing);
    list_sysfs(&listing);
    list_libpfm(&listing);
    list_ppc7450(&listing);
    return conclude(&listing);
}
