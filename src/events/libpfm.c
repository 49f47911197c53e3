#include "src/events/libpfm.h"

#include "src/events/nearest.h"
#include "src/events/syntax.h"
#include "src/kern_iface/libraries.h"
#include "src/kern_iface/own_thread.h"

#include <dlfcn.h>
#include <errno.h>
#include <perfmon/pfmlib.h>
#include <stdio.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

#define LIBPFM "libpfm.so.4"

/* clang-format off */
#define FUNCTIONS(X)                                                                               \
    X(initialize) X(strerror) X(get_pmu_info) X(get_event_next) X(get_event_info)                  \
    X(get_event_attr_info) X(get_os_event_encoding)
/* clang-format on */

/* A later libpfm4 than the one we were built with has more tables. */
enum { MAX_TABLES = 2048 };

/* pfm_perf_encode_arg_t, whose header brings a copy of the kernel's that clashes with it. */
struct encoding {
    struct perf_event_attr *attr;
    char **full_name;
    size_t size;
    int index, cpu, flags, padding;
};

#define AS_FIELD(name) __typeof__(&pfm_##name) name;
static struct {
    FUNCTIONS(AS_FIELD)
} pfm;

static pthread_once_t load_once = PTHREAD_ONCE_INIT;
static bool is_loaded;

/* It reads these whoever has set them. */
static bool is_steered_by_caller(void)
{
    for (char **variable = environ; variable != NULL && *variable != NULL; variable++)
        if (strncmp(*variable, "LIBPFM_", strlen("LIBPFM_")) == 0)
            return true;
    return false;
}

static void load(void)
{
    void *library = pmcsdk_open_dependency(LIBPFM);
    bool complete = library != NULL;

#define LOOK_UP(name)                                                                              \
    pfm.name =                                                                                     \
        complete ? (__typeof__(pfm.name))pmcsdk_find_function(library, "pfm_" #name) : NULL;       \
    complete = pfm.name != NULL;
    FUNCTIONS(LOOK_UP)
    STORE(is_loaded, complete && pfm.initialize() == PFM_SUCCESS, RELEASE);
    if (!complete)
        (void)dlerror();
}

int pmcsdk_pfm_load(struct error *error)
{
    if (getauxval(AT_SECURE) != 0 && is_steered_by_caller())
        return pmcsdk_fail(error, EPERM,
                           "a set-uid program does not use libpfm4 while a LIBPFM_ variable is "
                           "set; unset it");
    /* The host may hold the loader's lock while it waits for that thread. */
    if (pmcsdk_own_thread_is_caller() && !LOAD(is_loaded, ACQUIRE))
        return pmcsdk_fail(error, ELIBACC,
                           "the names that only libpfm4 knows are there only if the process has "
                           "asked for one itself; give the code, as in r01c2");
    pthread_once(&load_once, load);
    /* It begins again only if the host has ended it. */
    if (is_loaded && pfm.initialize() == PFM_SUCCESS)
        return 0;
    return pmcsdk_fail(error, ELIBACC,
                       "the names of this CPU's own events need " LIBPFM "; install libpfm4");
}

/* ---- Its tables ---- */

static bool table_info(int id, pfm_pmu_info_t *info)
{
    *info = (pfm_pmu_info_t){.size = sizeof *info};
    return pfm.get_pmu_info((pfm_pmu_t)id, info) == PFM_SUCCESS;
}

bool pmcsdk_pfm_next_table(struct pfm_table *table)
{
    pfm_pmu_info_t info;

    /* Its tables of perf's generic events and tracepoints are no use to us. */
    while (++table->id < MAX_TABLES) {
        if (table_info(table->id, &info) && info.type != PFM_PMU_TYPE_OS_GENERIC) {
            *table = (struct pfm_table){table->id,
                                        info.name,
                                        info.desc,
                                        info.is_present,
                                        info.type == PFM_PMU_TYPE_CORE,
                                        info.num_cntrs,
                                        info.num_fixed_cntrs};
            return true;
        }
    }
    return false;
}

/* Moves to the table's next event; start with `idx` at -1. */
static bool next_event(const struct pfm_table *table, pfm_event_info_t *event)
{
    pfm_pmu_info_t info;
    int index = event->idx;

    if (index != -1)
        index = pfm.get_event_next(index);
    else if (table_info(table->id, &info))
        index = info.first_event;
    for (; index != -1; index = pfm.get_event_next(index)) {
        *event = (pfm_event_info_t){.size = sizeof *event};
        if (pfm.get_event_info(index, PFM_OS_NONE, event) == PFM_SUCCESS)
            return true;
    }
    return false;
}

static bool attribute_at(const pfm_event_info_t *event, int index, pfm_event_attr_info_t *attribute)
{
    *attribute = (pfm_event_attr_info_t){.size = sizeof *attribute};
    return index < event->nattrs &&
           pfm.get_event_attr_info(event->idx, index, PFM_OS_NONE, attribute) == PFM_SUCCESS;
}

void pmcsdk_pfm_each_entry(const struct pfm_table *table,
                           void (*visit)(const struct pfm_entry *entry, void *argument),
                           void *argument)
{
    for (pfm_event_info_t event = {.idx = -1}; next_event(table, &event);) {
        struct pfm_entry entry = {event.name, event.desc, NULL, NULL};
        pfm_event_attr_info_t attribute;

        for (int i = 0; attribute_at(&event, i, &attribute); i++) {
            if (attribute.type != PFM_ATTR_UMASK)
                continue;
            entry.mask = attribute.name;
            entry.mask_description = attribute.desc;
            visit(&entry, argument);
        }
        if (entry.mask == NULL)
            visit(&entry, argument);
    }
}

void pmcsdk_pfm_each_name(name_visitor *visit, void *argument)
{
    for (struct pfm_table table = {0}; pmcsdk_pfm_next_table(&table);)
        for (pfm_event_info_t event = {.idx = -1}; table.is_present && next_event(&table, &event);)
            visit(event.name, argument);
}

/* ---- Finding a name ---- */

struct found {
    struct pfm_table table;
    pfm_event_info_t event;
};

static const char *without_table(const char *name)
{
    const char *colons = strstr(name, "::");
    return colons != NULL ? colons + 2 : name;
}

static bool is_in_table(const char *name, const struct pfm_table *table)
{
    const char *bare = without_table(name);

    return bare == name ||
           (pmcsdk_starts_with_word(name, table->name) && name + strlen(table->name) + 2 == bare);
}

/* Vendors write EVENT.MASK, and libpfm4 takes that too. */
static bool find_among(const char *name, bool present, struct found *found)
{
    const char *bare = without_table(name);

    for (found->table.id = 0; pmcsdk_pfm_next_table(&found->table);) {
        /* The uncore tables of other machines are too many to search on the off chance. */
        if (found->table.is_present != present || !is_in_table(name, &found->table) ||
            (!present && !found->table.is_core && bare == name))
            continue;
        for (found->event.idx = -1; next_event(&found->table, &found->event);)
            if (pmcsdk_starts_with_word(bare, found->event.name) &&
                strlen(found->event.name) == strcspn(bare, "."))
                return true;
    }
    return false;
}

static bool find(const char *name, struct found *found)
{
    return find_among(name, true, found) || find_among(name, false, found);
}

bool pmcsdk_pfm_has_mask(const char *name, const char *mask)
{
    pfm_event_attr_info_t attribute;
    struct found found;

    if (!find(name, &found))
        return false;
    for (int i = 0; attribute_at(&found.event, i, &attribute); i++)
        if (attribute.type == PFM_ATTR_UMASK && strcmp(attribute.name, mask) == 0)
            return true;
    return false;
}

/* ---- Encoding ---- */

static int refuse_part(const struct found *found, const char *key, struct nearest *nearest,
                       struct error *error)
{
    static const char *const capabilities[][2] = {
        {"e", "edge"}, {"i", "invert"}, {"c", "threshold"}};

    for (size_t i = 0; i < COUNT_OF(capabilities); i++)
        if (strcmp(key, capabilities[i][0]) == 0)
            return pmcsdk_fail(error, ENODEV, "%s of %s lacks the '%s' capability; leave out ':%s'",
                               found->event.name, found->table.name, capabilities[i][1], key);
    return pmcsdk_fail(error, ENOENT, "%s of %s has no unit mask or qualifier '%s'; %s",
                       found->event.name, found->table.name, key,
                       pmcsdk_nearest_advice(nearest, "see 'pmcsdk list'"));
}

/* libpfm4 does not say which part it does not know. Returns 0 if we cannot tell either. */
static int blame_part(const struct found *found, const char *parts, struct error *error)
{
    for (struct term part; pmcsdk_next_term(&parts, ':', &part);) {
        struct nearest nearest = {.typed = part.key};
        pfm_event_attr_info_t attribute;
        bool known = pmcsdk_starts_with_word(part.key, "0x");

        for (int i = 0; attribute_at(&found->event, i, &attribute); i++) {
            known = known || pmcsdk_same_word(attribute.name, part.key);
            pmcsdk_nearest_offer(attribute.name, &nearest);
        }
        if (!known)
            return refuse_part(found, part.key, &nearest, error);
    }
    return 0;
}

static int explain(const struct found *found, int status, const char *parts, struct error *error)
{
    const int blamed = status == PFM_ERR_ATTR ? blame_part(found, parts, error) : 0;

    if (blamed != 0)
        return blamed;
    if (status == PFM_ERR_UMASK)
        return pmcsdk_fail(error, EINVAL, "it needs a unit mask; see 'pmcsdk list %s'",
                           found->event.name);
    if (status == PFM_ERR_NOTSUPP || status == PFM_ERR_NOTFOUND)
        return pmcsdk_fail(error, ENODEV, "this kernel does not drive the PMU of %s",
                           found->table.name);
    return pmcsdk_fail(error, EINVAL, "libpfm4 refuses it: %s", pfm.strerror(status));
}

int pmcsdk_pfm_encode(const char *name, const char *parts, struct perf_event_attr *attr,
                      struct error *error)
{
    struct perf_event_attr encoded = {.size = sizeof encoded};
    struct encoding encoding = {.attr = &encoded, .size = sizeof encoding};
    char text[3 * EVENT_NAME_BYTES];
    struct found found;

    if (!find(name, &found))
        return -ESRCH;
    /* With no table named, libpfm4 would look in its generic one too. */
    const int prefix_length = snprintf(text, sizeof text, "%s::", found.table.name);
    (void)snprintf(text + prefix_length, sizeof text - (size_t)prefix_length, "%s%s%s",
                   without_table(name), parts[0] != '\0' ? ":" : "", parts);
    unsigned colons = 0;
    for (char *at = text + prefix_length; (at = strpbrk(at, ".:")) != NULL; colons++)
        *at++ = ':';
    /* It does not check that they fit its array. */
    if (colons > 16)
        return pmcsdk_fail(error, EINVAL, "it has more than 16 unit masks and qualifiers");

    const int status = pfm.get_os_event_encoding(text, PFM_PLM3, PFM_OS_PERF_EVENT, &encoding);
    if (status == PFM_SUCCESS) {
        attr->type = encoded.type;
        attr->config = encoded.config;
        attr->config1 = encoded.config1;
        attr->config2 = encoded.config2;
    }
    if (!found.table.is_present)
        return pmcsdk_fail(
            error, ENODEV,
            "it is an event of %s (%s), which this machine is not; see 'pmcsdk list'",
            found.table.name, found.table.description);
    return status == PFM_SUCCESS
               ? 0
               : explain(&found, status, strchrnul(text + prefix_length, ':'), error);
}
