#include "src/events/resolve.h"

#include "src/arch/ppc7450/events.h"
#include "src/events/libpfm.h"
#include "src/events/pmu_terms.h"
#include "src/events/typos.h"

#include <errno.h>
#include <linux/hw_breakpoint.h>
#include <string.h>

/* What a way of resolving returns for a name that is not of its kind. */
enum { NOT_MINE = -ESRCH };

struct resolving {
    struct spelling *spelling;
    struct event *event;
    struct error *error;
    struct core_pmus cores;
};

/* ---- Parts and terms ---- */

/* Leaves only the parts that are not modifiers. libpfm4 writes ":u" as ":u=1" too, and some of its
 * unit masks look like modifiers. */
static int extract_modifiers(const struct resolving *r, bool may_have_masks)
{
    struct spelling *spelling = r->spelling;
    char others[sizeof spelling->parts] = "";
    const char *rest = spelling->parts;

    for (struct term part; pmcsdk_next_term(&rest, ':', &part);) {
        const bool is_modifier = pmcsdk_is_made_of(part.key, MODIFIER_LETTERS) &&
                                 (!part.has_value || pmcsdk_is_made_of(part.value, "01")) &&
                                 !(may_have_masks && pmcsdk_pfm_has_mask(spelling->name, part.key));

        if (!is_modifier)
            pmcsdk_append_term(others, sizeof others, ":", &part);
        else if (!pmcsdk_is_made_of(part.value, "0") &&
                 !pmcsdk_append(spelling->modifiers, sizeof spelling->modifiers, "", part.key))
            return pmcsdk_fail(r->error, EINVAL, "it has too many modifiers");
    }
    memcpy(spelling->parts, others, sizeof others);
    return 0;
}

static int refuse_parts(const struct resolving *r)
{
    const int result = extract_modifiers(r, false);

    if (result != 0 || r->spelling->parts[0] == '\0')
        return result;
    return pmcsdk_fail(r->error, EINVAL,
                       "':%s' is no modifier; those are the letters " MODIFIER_LETTERS
                       ", as in ':uk'",
                       r->spelling->parts);
}

static int refuse_terms(const struct resolving *r)
{
    if (r->spelling->terms[0] == '\0')
        return 0;
    return pmcsdk_fail(r->error, EINVAL,
                       "it cannot take '%s'; its terms are period, freq, name, addr, code, "
                       "data and branch_type, and only a CPU's own events have more",
                       r->spelling->terms);
}

static struct perf_event_attr *add_attr(const struct resolving *r, const struct pmu *pmu)
{
    struct event_code *code = &r->event->code;

    if (pmu != NULL && pmu->is_core) {
        code->cores[code->pmus] = pmu->type;
        code->user_read_config1 = pmcsdk_pmu_user_read_config1(pmu);
    }
    code->attrs[code->pmus].type = pmu != NULL ? pmu->type : 0;
    return &code->attrs[code->pmus++];
}

/* Without sysfs there may still be a PMU, so the kernel is left to say. */
static const struct pmu *core_at(const struct resolving *r, unsigned index)
{
    static const struct pmu unlisted = {"cpu", PERF_TYPE_RAW, true, true, false};

    if (index < r->cores.count)
        return &r->cores.pmus[index];
    return index == 0 ? &unlisted : NULL;
}

/* A raw code, amended by the terms. libpfm4 describes only the kind of core that it detects. */
static int add_raw(const struct resolving *r, const struct perf_event_attr *raw, bool on_all_cores)
{
    const struct pmu *pmu;
    int result = 0;

    for (unsigned i = 0; result == 0 && (pmu = core_at(r, i)) != NULL; i++) {
        if (!on_all_cores && r->cores.count > 1 && !pmu->has_cpu_0)
            continue;
        struct perf_event_attr *attr = add_attr(r, pmu);
        *attr = *raw;
        attr->type = r->cores.count > 1 ? pmu->type : PERF_TYPE_RAW;
        result = r->cores.count == 0 && r->spelling->terms[0] != '\0'
                     ? pmcsdk_fail(r->error, ENODEV, NO_HARDWARE_COUNTERS)
                     : pmcsdk_pmu_apply_terms(pmu, r->spelling->terms, attr, r->error);
    }
    if (result == 0 && r->event->code.pmus == 0)
        return pmcsdk_fail(r->error, ENODEV, "CPU 0 has no PMU; name one, as in 'PMU/r1a8/'");
    return result;
}

/* ---- The kinds of name ---- */

static int parse_access(const struct resolving *r, struct perf_event_attr *attr)
{
    const char *access = r->spelling->parts;

    attr->bp_type = access[0] == '\0' ? HW_BREAKPOINT_RW : 0;
    for (const char *letter = access; *letter != '\0'; letter++) {
        const unsigned bit = ascii_lower(*letter) == 'r'   ? HW_BREAKPOINT_R
                             : ascii_lower(*letter) == 'w' ? HW_BREAKPOINT_W
                             : ascii_lower(*letter) == 'x' ? HW_BREAKPOINT_X
                                                           : 0;
        if (bit == 0 || (attr->bp_type & bit) != 0)
            return pmcsdk_fail(r->error, EINVAL, "the access is w, r, rw or x, not '%s'", access);
        attr->bp_type |= bit;
    }
    if (attr->bp_type > HW_BREAKPOINT_X)
        return pmcsdk_fail(r->error, EINVAL, "a breakpoint is on code or on data, not on both");
    return 0;
}

static int resolve_breakpoint(struct resolving *r)
{
    const char *rest = r->spelling->name + strlen("mem:");
    struct term address = {0}, length = {0};
    uint64_t start = 0, bytes = 0;

    if (!pmcsdk_starts_with_word(r->spelling->name, "mem:"))
        return NOT_MINE;
    memcpy(r->spelling->name, "mem", strlen("mem"));
    if (rest[0] == '/' || !pmcsdk_next_term(&rest, '/', &address) || address.has_value ||
        !pmcsdk_parse_number(address.key, &start))
        return pmcsdk_fail(r->error, EINVAL, "it needs an address, as in 'mem:0x601040/8:w'");
    if (pmcsdk_next_term(&rest, '/', &length) &&
        (length.has_value || !pmcsdk_parse_number(length.key, &bytes) || bytes == 0 || bytes > 8 ||
         (bytes & (bytes - 1)) != 0))
        return pmcsdk_fail(r->error, EINVAL, "a breakpoint covers 1, 2, 4 or 8 bytes, not %s",
                           length.key);

    struct perf_event_attr *attr = add_attr(r, NULL);
    int result = extract_modifiers(r, false);
    if (result == 0)
        result = parse_access(r, attr);
    attr->type = PERF_TYPE_BREAKPOINT;
    attr->bp_addr = start;
    attr->bp_len = bytes != 0 ? bytes : attr->bp_type == HW_BREAKPOINT_X ? sizeof(long) : 4;
    return result != 0 ? result : refuse_terms(r);
}

static int refuse_whole_machine(const struct resolving *r, const struct pmu *pmu)
{
    return pmcsdk_fail(r->error, ENODEV,
                       "the PMU '%s' counts for the whole machine, and cannot follow a thread; use "
                       "'perf stat -a' for it",
                       pmu->name);
}

static int resolve_pmu(struct resolving *r)
{
    const struct spelling *spelling = r->spelling;
    const bool is_cpu = pmcsdk_same_word(spelling->name, "cpu");
    struct generic_event generic;
    struct pmu pmu;

    if (!spelling->has_terms ||
        (!pmcsdk_pmu_find(is_cpu ? "cpu" : spelling->name, &pmu) && !is_cpu))
        return NOT_MINE;
    /* Some PMUs, such as ibs_op, have only one event. A core's code 0 would be a false zero. */
    if (spelling->terms[0] == '\0' && (is_cpu || pmu.is_core))
        return pmcsdk_fail(r->error, EINVAL,
                           "it names a PMU but no event, as '%s/event=0x3c/' does%s",
                           spelling->name, is_cpu ? "; the bare 'cpu' takes no terms" : "");
    int result = refuse_parts(r);
    if (result != 0)
        return result;
    if (pmu.name[0] == '\0')
        return r->cores.count == 0
                   ? pmcsdk_fail(r->error, ENODEV, NO_HARDWARE_COUNTERS)
                   : pmcsdk_fail(r->error, ENODEV, "this machine's PMU is not 'cpu' but '%s'",
                                 r->cores.pmus[0].name);

    struct perf_event_attr *attr = add_attr(r, &pmu);
    if (pmu.is_core && !pmcsdk_pmu_has_event(&pmu, spelling->terms) &&
        pmcsdk_generic_find(spelling->terms, &generic) &&
        (generic.type == PERF_TYPE_HARDWARE || generic.type == PERF_TYPE_HW_CACHE))
        pmcsdk_pmu_set_generic(&pmu, r->cores.count > 1, &generic, attr);
    else
        result = pmcsdk_pmu_apply_terms(&pmu, spelling->terms, attr, r->error);
    return result == 0 && pmu.whole_machine ? refuse_whole_machine(r, &pmu) : result;
}

static int resolve_generic(struct resolving *r)
{
    struct generic_event generic;
    const struct pmu *pmu;

    if (!pmcsdk_generic_find(r->spelling->name, &generic))
        return NOT_MINE;
    if (pmcsdk_same_word(r->spelling->name, generic.name))
        stpcpy(r->spelling->name, generic.name);
    stpcpy(r->event->generic, generic.name);
    r->event->code.tally = generic.tally;
    if (generic.type == PERF_TYPE_SOFTWARE)
        *add_attr(r, NULL) =
            (struct perf_event_attr){.type = generic.type, .config = generic.config};
    else if (generic.tally == TALLY_PERF)
        for (unsigned i = 0; (pmu = core_at(r, i)) != NULL; i++)
            pmcsdk_pmu_set_generic(pmu, r->cores.count > 1, &generic, add_attr(r, pmu));
    const int result = refuse_parts(r);
    return result != 0 ? result : refuse_terms(r);
}

static int resolve_raw(struct resolving *r)
{
    uint64_t code = 0;

    if (!pmcsdk_parse_raw_code(r->spelling->name, &code))
        return NOT_MINE;
    const struct perf_event_attr raw = {.config = code};
    const int result = refuse_parts(r);
    return result != 0 ? result : add_raw(r, &raw, true);
}

struct search {
    const char *name;
    struct pmu pmu; /* has no name until one is found */
};

static void look_in_pmu(const char *name, void *argument)
{
    struct search *search = argument;
    struct pmu pmu;

    if (search->pmu.name[0] == '\0' && pmcsdk_pmu_find(name, &pmu) &&
        pmcsdk_pmu_has_event(&pmu, search->name))
        search->pmu = pmu;
}

/* A name that sysfs lists: on every kind of core that has it, or else on one other PMU. */
static int resolve_listed(struct resolving *r)
{
    struct search search = {.name = r->spelling->name};
    char terms[sizeof r->spelling->name + sizeof r->spelling->terms] = "";

    pmcsdk_each_pmu(look_in_pmu, &search);
    /* With a unit mask, it is libpfm4's event of the same name. */
    if (search.pmu.name[0] == '\0' ||
        r->spelling->parts[strspn(r->spelling->parts, MODIFIER_LETTERS ":")] != '\0')
        return NOT_MINE;
    pmcsdk_append(terms, sizeof terms, ",", search.name);
    pmcsdk_append(terms, sizeof terms, ",", r->spelling->terms);
    int result = refuse_parts(r);
    for (const struct pmu *pmu = r->cores.pmus; pmu < r->cores.pmus + r->cores.count; pmu++)
        if (result == 0 && pmcsdk_pmu_has_event(pmu, search.name))
            result = pmcsdk_pmu_apply_terms(pmu, terms, add_attr(r, pmu), r->error);
    if (result != 0 || r->event->code.pmus != 0)
        return result;
    result = pmcsdk_pmu_apply_terms(&search.pmu, terms, add_attr(r, &search.pmu), r->error);
    return result == 0 && search.pmu.whole_machine ? refuse_whole_machine(r, &search.pmu) : result;
}

static int read_threshold(const struct resolving *r, const struct ppc7450_event *row,
                          uint64_t *threshold)
{
    const char *rest = r->spelling->parts;

    for (struct term part; pmcsdk_next_term(&rest, ':', &part);) {
        if (!pmcsdk_same_word(part.key, "threshold") && strcmp(part.key, "c") != 0)
            return pmcsdk_fail(
                r->error, EINVAL,
                "the 7450 lacks the capability for ':%s'; it has only ':threshold=N'", part.key);
        if (!pmcsdk_ppc7450_takes_threshold(row))
            return pmcsdk_fail(r->error, EINVAL, "%s lacks the 'threshold' capability", row->name);
        if (!pmcsdk_parse_number(part.value, threshold) || *threshold > PPC7450_MAX_THRESHOLD)
            return pmcsdk_fail(r->error, EINVAL, "a threshold is from 0 to %d, not '%s'",
                               PPC7450_MAX_THRESHOLD, part.value);
    }
    return 0;
}

static int resolve_ppc7450(struct resolving *r)
{
    const char *name = r->spelling->name;
    const bool has_prefix = pmcsdk_starts_with_word(name, PPC7450_TABLE "::");
    const struct ppc7450_event *row = NULL;
    uint64_t threshold = 0;

    if (has_prefix || pmcsdk_ppc7450_is_present())
        row = pmcsdk_ppc7450_find(has_prefix ? name + strlen(PPC7450_TABLE "::") : name);
    if (row == NULL)
        return NOT_MINE;
    int result = extract_modifiers(r, false);
    if (result == 0)
        result = read_threshold(r, row, &threshold);
    if (result == 0)
        result = refuse_terms(r);
    const struct perf_event_attr raw = {.config = pmcsdk_ppc7450_encode(row, (unsigned)threshold)};
    if (result == 0)
        result = add_raw(r, &raw, false);
    r->event->is_ppc7450 = result == 0;
    if (result != 0 || pmcsdk_ppc7450_is_present())
        return result;
    return pmcsdk_fail(r->error, ENODEV,
                       "it is an event of the PowerPC 7450, which this machine is not; see "
                       "'pmcsdk list'");
}

static int add_encoded(const struct resolving *r, const struct perf_event_attr *encoded)
{
    if (encoded->type == PERF_TYPE_RAW)
        return add_raw(r, encoded, false);
    *add_attr(r, NULL) = *encoded;
    return refuse_terms(r);
}

/* hwpmc's alias, for which perf has no generic event. */
static int resolve_interrupts(struct resolving *r)
{
    static const char *const names[] = {
        "HW_INTERRUPTS.RECEIVED", "HW_INT_RX", "HW_INT_RCV",    "INTERRUPTS_TAKEN",
        "INTERRUPT_TAKEN",        "EXC_IRQ",   "EXCEPTION_IRQ", "PM_EXT_INT",
    };
    struct perf_event_attr encoded = {0};

    if (!pmcsdk_same_word(r->spelling->name, "interrupts"))
        return NOT_MINE;
    const int result = refuse_parts(r);
    if (result != 0 || pmcsdk_pfm_load(r->error) != 0)
        return result != 0 ? result : -ENODEV;
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (pmcsdk_pfm_encode(names[i], "", &encoded, r->error) == 0)
            return add_encoded(r, &encoded);
    return pmcsdk_fail(r->error, ENODEV,
                       "libpfm4 knows no event for interrupts on this CPU; see 'pmcsdk list'");
}

static int resolve_libpfm(struct resolving *r)
{
    struct perf_event_attr encoded = {.type = PERF_TYPE_MAX};

    if (pmcsdk_pfm_load(r->error) != 0)
        return NOT_MINE;
    int result = extract_modifiers(r, true);
    if (result == 0)
        result = pmcsdk_pfm_encode(r->spelling->name, r->spelling->parts, &encoded, r->error);
    if (result == 0)
        return add_encoded(r, &encoded);
    if (encoded.type != PERF_TYPE_MAX) /* of another machine, but good for showing */
        *add_attr(r, NULL) = encoded;
    return result;
}

/* On a hybrid CPU, the small cores have ordinary events under the names of the metrics. Those could
 * not join a group that `slots` leads, so a metric stays on the cores that have that. */
static void find_topdown_role(const struct resolving *r)
{
    struct event_code *code = &r->event->code;
    struct pmu pmu;

    for (unsigned i = 0; i < code->pmus && r->event->topdown == TOPDOWN_NONE; i++) {
        const enum topdown_role role = topdown_role_of(&code->attrs[i]);

        if (role == TOPDOWN_NONE || code->cores[i] != code->attrs[i].type ||
            !pmcsdk_pmu_of_type(code->cores[i], &pmu) || !pmcsdk_pmu_has_topdown_metrics(&pmu))
            continue;
        r->event->topdown = role;
        code->attrs[0] = code->attrs[i];
        code->cores[0] = code->cores[i];
        code->pmus = 1;
    }
}

int pmcsdk_resolve(struct spelling *spelling, struct event *event, struct error *error)
{
    static int (*const ways[])(struct resolving *) = {
        resolve_breakpoint, resolve_pmu,     resolve_generic,    resolve_raw,
        resolve_listed,     resolve_ppc7450, resolve_interrupts, resolve_libpfm,
    };
    struct resolving r = {spelling, event, error, {0}};
    int result = NOT_MINE;

    /* The default event needs no sysfs, which a filter or a sandbox may keep from us. */
    if (spelling->has_terms || !pmcsdk_same_word(spelling->name, "cpu"))
        pmcsdk_core_pmus(&r.cores);
    for (size_t i = 0; result == NOT_MINE && i < COUNT_OF(ways); i++)
        result = ways[i](&r);
    if (result == 0)
        find_topdown_role(&r);
    event->on_some_cores = event->code.cores[0] != 0 && event->code.pmus < r.cores.count;
    return result == NOT_MINE ? pmcsdk_refuse_unknown(spelling, error) : result;
}
