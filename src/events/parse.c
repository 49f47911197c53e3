#include "src/arch/ppc7450/events.h"
#include "src/base/parse_units.h"
#include "src/base/utf8.h"
#include "src/events/generic.h"
#include "src/events/resolve.h"
#include "src/kern_iface/pmus.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

/* ---- Our own terms ---- */

static int parse_rate(const struct term *term, bool is_size, uint64_t *rate, struct error *error)
{
    if ((pmcsdk_parse_number(term->value, rate) ||
         (is_size && pmcsdk_parse_size(term->value, rate))) &&
        *rate != 0 && *rate <= INT64_MAX)
        return 0;
    return pmcsdk_fail(error, EINVAL, "the term '%s' needs %s, not '%s'", term->key,
                       is_size ? "a size, such as 64K" : "a whole number above 0", term->value);
}

static int parse_range(struct term *term, struct address_range *range, struct error *error)
{
    char *dash = strchr(term->value, '-');

    if (dash != NULL)
        *dash = '\0';
    if (dash != NULL && pmcsdk_parse_hex(term->value, &range->start) &&
        pmcsdk_parse_hex(dash + 1, &range->end) && range->start < range->end)
        return 0;
    return pmcsdk_fail(error, EINVAL,
                       "the term '%s' needs a range of hexadecimal addresses that ends after it "
                       "starts, as in '%s=0x401000-0x402000'",
                       term->key, term->key);
}

static int parse_name(const struct term *term, struct event *event, struct error *error)
{
    const size_t length = strlen(term->value);
    const bool quoted = length >= 2 && term->value[0] == '\'' && term->value[length - 1] == '\'';
    char name[sizeof term->value];

    (void)snprintf(name, sizeof name, "%.*s", (int)length - 2 * quoted, term->value + quoted);
    pmcsdk_utf8_escape(event->name, sizeof event->name, name, ESCAPE_CONTROLS);
    return name[0] != '\0' ? 0 : pmcsdk_fail(error, EINVAL, "the term 'name' needs a value");
}

/* A bare `branch_type` means any. */
static int parse_branch_type(const struct term *term, struct event *event, struct error *error)
{
    static const struct {
        const char *name;
        uint32_t flag;
    } types[] = {
        {"any", PERF_SAMPLE_BRANCH_ANY},           {"cond", PERF_SAMPLE_BRANCH_COND},
        {"any_call", PERF_SAMPLE_BRANCH_ANY_CALL}, {"call", PERF_SAMPLE_BRANCH_CALL},
        {"ind_call", PERF_SAMPLE_BRANCH_IND_CALL}, {"any_ret", PERF_SAMPLE_BRANCH_ANY_RETURN},
        {"ind_jmp", PERF_SAMPLE_BRANCH_IND_JUMP},  {"no", 0}};

    for (size_t i = 0; i < COUNT_OF(types); i++) {
        event->branch_type = types[i].flag;
        if (!term->has_value || pmcsdk_same_word(term->value, types[i].name))
            return 0;
    }
    return pmcsdk_fail(
        error, EINVAL,
        "'%s' is no branch_type; use any, cond, any_call, call, ind_call, any_ret or ind_jmp",
        term->value);
}

/* Returns 1 for a term that is not ours. */
static int apply_own_term(struct term *term, struct event *event, struct error *error)
{
    if (pmcsdk_same_word(term->key, "period"))
        return parse_rate(term, event->kind == EVENT_HEAP, &event->period, error);
    if (pmcsdk_same_word(term->key, "freq"))
        return parse_rate(term, false, &event->hz, error);
    if (pmcsdk_same_word(term->key, "name"))
        return parse_name(term, event, error);
    if (pmcsdk_same_word(term->key, "code"))
        return parse_range(term, &event->code_range, error);
    if (pmcsdk_same_word(term->key, "data"))
        return parse_range(term, &event->data_range, error);
    if (pmcsdk_same_word(term->key, "branch_type"))
        return parse_branch_type(term, event, error);
    if (!pmcsdk_same_word(term->key, "addr"))
        return 1;
    event->keeps_address = strcmp(term->value, "0") != 0;
    return !term->has_value || pmcsdk_is_made_of(term->value, "01")
               ? 0
               : pmcsdk_fail(error, EINVAL, "the term 'addr' takes no value; 'data=' has a range");
}

/* Leaves the others in the spelling. */
static int extract_own_terms(struct spelling *spelling, struct event *event, struct error *error)
{
    char others[sizeof spelling->terms + EVENT_NAME_BYTES] = "";
    const char *rest = spelling->terms;

    for (struct term term; pmcsdk_next_term(&rest, ',', &term);) {
        const int result = apply_own_term(&term, event, error);

        if (result < 0)
            return result;
        if (result > 0)
            pmcsdk_append_term(others, sizeof others, ",", &term);
    }
    spelling->terms[0] = '\0';
    pmcsdk_append(spelling->terms, sizeof spelling->terms, "", others);
    if (event->period != 0 && event->hz != 0)
        return pmcsdk_fail(error, EINVAL, "it has both a period and a freq; give one");
    return 0;
}

/* ---- Modifiers ---- */

static bool has(const char *modifiers, char letter)
{
    return strchr(modifiers, letter) != NULL;
}

static unsigned precision_in(const char *modifiers)
{
    unsigned precision = 0;

    for (; *modifiers != '\0'; modifiers++)
        precision += *modifiers == 'p';
    return precision;
}

/* In user mode alone, perf would count these as zero. */
static bool happens_in_kernel(const struct perf_event_attr *attr)
{
    return attr->type == PERF_TYPE_TRACEPOINT ||
           (attr->type == PERF_TYPE_SOFTWARE && (attr->config == PERF_COUNT_SW_CONTEXT_SWITCHES ||
                                                 attr->config == PERF_COUNT_SW_CPU_MIGRATIONS ||
                                                 attr->config == PERF_COUNT_SW_CGROUP_SWITCHES));
}

static void apply_modifiers(const char *modifiers, struct event *event)
{
    event->modes_given = strpbrk(modifiers, "ukh") != NULL;
    event->guest_given = strpbrk(modifiers, "GH") != NULL;
    event->most_precise = has(modifiers, 'P');
    for (unsigned i = 0; i < event->code.pmus; i++) {
        struct perf_event_attr *attr = &event->code.attrs[i];

        attr->size = sizeof *attr;
        attr->exclude_user = event->modes_given && !has(modifiers, 'u');
        attr->exclude_kernel = !has(modifiers, 'k') && !happens_in_kernel(attr);
        attr->exclude_hv = !has(modifiers, 'h');
        attr->exclude_guest = !has(modifiers, 'G');
        attr->exclude_host = has(modifiers, 'G') && !has(modifiers, 'H');
        attr->exclude_idle = has(modifiers, 'I');
        attr->pinned = has(modifiers, 'D');
        attr->precise_ip = precision_in(modifiers) & 3;
    }
}

static int check_modifiers(const char *modifiers, struct error *error)
{
    const char *stray = modifiers + strspn(modifiers, MODIFIER_LETTERS);

    if (*stray != '\0')
        return pmcsdk_fail(
            error, EINVAL,
            "'%s' is no modifier; those are the letters " MODIFIER_LETTERS ", as in ':uk'", stray);
    return precision_in(modifiers) <= 3
               ? 0
               : pmcsdk_fail(error, EINVAL,
                             "the most precise is ':ppp', or ':P' for what there is");
}

/* ---- One event ---- */

static void name_as_typed(const struct spelling *spelling, char *name, size_t size)
{
    struct pmu pmu;
    const bool has_terms = spelling->terms[0] != '\0' ||
                           (spelling->has_terms && pmcsdk_pmu_find(spelling->name, &pmu));
    char typed[sizeof *spelling];

    (void)snprintf(typed, sizeof typed, "%s%s%s%s%s%s%s", spelling->name,
                   spelling->parts[0] != '\0' ? ":" : "", spelling->parts, has_terms ? "/" : "",
                   spelling->terms,
                   has_terms                        ? "/"
                   : spelling->modifiers[0] != '\0' ? ":"
                                                    : "",
                   spelling->modifiers);
    pmcsdk_utf8_escape(name, size, typed, ESCAPE_CONTROLS);
}

static bool is_called(const char *name, const char *generic_name)
{
    struct generic_event generic;

    return pmcsdk_generic_find(name, &generic) && strcmp(generic.name, generic_name) == 0;
}

static bool is_of_heap(const char *name)
{
    struct generic_event generic;

    return pmcsdk_generic_find(name, &generic) &&
           (counts_allocations(generic.tally) || strncmp(generic.name, "heap", 4) == 0);
}

static int classify_heap(const char *modifiers, struct event *event, struct error *error)
{
    event->code.pmus = 0;
    stpcpy(event->unit, event->code.tally != TALLY_ALLOCATIONS ? "B" : "");
    if (modifiers[0] != '\0' || event->name[0] != '\0' || event->hz != 0 || event->keeps_address ||
        event->code_range.end != 0 || event->data_range.end != 0)
        return pmcsdk_fail(error, EINVAL,
                           "it takes no modifier, and no term but a period, as in "
                           "'heap/period=64K/'");
    stpcpy(event->name, event->generic);
    return event->period <= UINT64_C(1) << 40
               ? 0
               : pmcsdk_fail(error, EINVAL, "its period is at most 1024G");
}

static int classify(const char *name, const char *modifiers, struct event *event,
                    struct error *error)
{
    struct event_code *code = &event->code;
    const struct perf_event_attr *attr = &code->attrs[0];
    struct generic_event generic;

    if (code->tally == TALLY_SWITCHES && has(modifiers, 'k'))
        code->tally = TALLY_PERF;
    if (code->tally != TALLY_PERF)
        code->pmus = 0;
    else if (code->pmus != 0 && pmcsdk_generic_of(attr->type, attr->config, &generic))
        stpcpy(event->generic, generic.name);
    event->kind = code->tally == TALLY_PERF     ? EVENT_PERF
                  : code->tally == TALLY_CPU_NS ? EVENT_CPU
                  : code->tally != TALLY_NONE   ? EVENT_RUSAGE
                  : is_called(name, "mutex")    ? EVENT_MUTEX
                                                : EVENT_WALL;
    if (event->kind == EVENT_CPU || is_observed(event) || strstr(event->generic, "-clock") != NULL)
        stpcpy(event->unit, "ns");
    if (event->kind == EVENT_CPU && modifiers[0] != '\0')
        return pmcsdk_fail(error, EINVAL,
                           "it covers user mode and the kernel, and takes no modifier; "
                           "'task-clock' does");
    if (is_observed(event) &&
        (modifiers[0] != '\0' || event->name[0] != '\0' || event->period != 0 || event->hz != 0 ||
         event->keeps_address || event->code_range.end != 0 || event->data_range.end != 0))
        return pmcsdk_fail(error, EINVAL,
                           "it takes no modifier and no term; PMCSDK_HZ sets its rate");
    return 0;
}

static int interpret(struct spelling *spelling, struct event *event, struct error *error)
{
    struct error why;
    char typed[EVENT_NAME_BYTES];

    name_as_typed(spelling, typed, sizeof typed);
    *event = (struct event){.optional = spelling->optional,
                            .kind = is_of_heap(spelling->name) ? EVENT_HEAP : EVENT_PERF};
    int result = extract_own_terms(spelling, event, &why);
    if (result == 0)
        result = pmcsdk_resolve(spelling, event, &why);
    /* An unknown name may be right on another machine that has the same configuration. */
    if (result == -ENODEV || (result == -ENOENT && event->optional)) {
        pmcsdk_utf8_escape(event->note, sizeof event->note, why.text, ESCAPE_CONTROLS);
        event->refusal = result;
        result = 0;
    }
    if (result == 0)
        result = check_modifiers(spelling->modifiers, &why);
    if (result == 0)
        result = event->kind == EVENT_HEAP
                     ? classify_heap(spelling->modifiers, event, &why)
                     : classify(spelling->name, spelling->modifiers, event, &why);
    if (result != 0)
        return pmcsdk_fail(error, -result, "bad event '%s': %s", typed, why.text);
    apply_modifiers(spelling->modifiers, event);
    if (event->name[0] == '\0')
        name_as_typed(spelling, event->name, sizeof event->name);
    return 0;
}

int pmcsdk_event_parse(const char *text, struct event *event, struct error *error)
{
    struct spelling spelling;
    const int result = pmcsdk_spelling_read(&text, &spelling, error);

    if (result == 0 && *text != '\0')
        return pmcsdk_fail(error, EINVAL, "one event is wanted, but '%s' follows it", text);
    return result != 0 ? result : interpret(&spelling, event, error);
}

int pmcsdk_event_watch(const volatile void *address, size_t bytes, bool reads_too,
                       struct event *event, struct error *error)
{
    char text[64];

    (void)snprintf(text, sizeof text, "mem:0x%" PRIxPTR "/%zu:%s", (uintptr_t)address, bytes,
                   reads_too ? "rw" : "w");
    return pmcsdk_event_parse(text, event, error);
}

/* ---- Lists ---- */

/* `shared` has what follows the group's brace. */
static int add_event(const char **text, const struct spelling *shared, struct event_list *list,
                     struct error *error)
{
    struct spelling spelling;
    int result = pmcsdk_spelling_read(text, &spelling, error);

    if (result != 0)
        return result;
    if (**text != '\0' && **text != ',' && (**text != '}' || shared == NULL))
        return pmcsdk_fail(error, EINVAL, "'%s' follows the event '%s'; separate events by commas",
                           *text, spelling.name);
    if (list->count == MAX_EVENTS)
        return pmcsdk_fail(error, EINVAL, "there are more than %d events", MAX_EVENTS);
    if (shared != NULL) {
        spelling.optional |= shared->optional;
        if (!pmcsdk_append(spelling.modifiers, sizeof spelling.modifiers, "", shared->modifiers))
            return pmcsdk_fail(error, EINVAL, "'%s' has too many modifiers", spelling.name);
    }
    result = interpret(&spelling, &list->events[list->count], error);
    list->count += result == 0;
    return result;
}

static bool fits_ppc7450(struct event *events, unsigned count)
{
    uint64_t codes[MAX_GROUP_EVENTS];
    unsigned used = 0;

    for (unsigned i = 0; i < count; i++)
        if (events[i].is_ppc7450)
            codes[used++] = events[i].code.attrs[0].config;
    if (!pmcsdk_ppc7450_fit(codes, used))
        return false;
    for (unsigned i = count; i-- > 0;)
        if (events[i].is_ppc7450)
            events[i].code.attrs[0].config = codes[--used];
    return true;
}

static void skip_separators(const char **text)
{
    *text += strspn(*text, ", \t\r\n");
}

static int add_group(const char **text, struct event_list *list, struct error *error)
{
    const char *group = *text, *end = group + 1 + strcspn(group + 1, "{}"), *after = end + 1;
    const int length = (int)min_u64((uint64_t)(after - group), sizeof error->text);
    const unsigned first = list->count;
    struct spelling shared = {0};

    if (*end != '}')
        return pmcsdk_fail(error, EINVAL, "the group '%.*s' lacks its '}'", length - 1, group);
    int result = pmcsdk_spelling_read_suffix(&after, &shared, error);
    for (++*text; result == 0 && (skip_separators(text), *text < end);)
        result = add_event(text, &shared, list, error);
    if (result != 0)
        return result;

    const unsigned count = list->count - first;
    if (*text != end || (*after != '\0' && *after != ','))
        return pmcsdk_fail(error, EINVAL, "a comma or the end must follow the group '%.*s'", length,
                           group);
    if (count == 0 || count > MAX_GROUP_EVENTS)
        return pmcsdk_fail(error, EINVAL, "a group has 1 to %d events, and '%.*s' has %u",
                           MAX_GROUP_EVENTS, length, group, count);
    if (!fits_ppc7450(&list->events[first], count))
        return pmcsdk_fail(error, EINVAL,
                           "the group '%.*s' does not fit the 7450, which has one threshold and "
                           "counts most events on one counter only; 'pmcsdk list --pmu ppc7450' "
                           "says which",
                           length, group);
    for (unsigned i = first; i < list->count; i++)
        list->events[i].group = first + 1;
    *text = after;
    return 0;
}

int pmcsdk_events_parse(const char *text, struct event_list *list, struct error *error)
{
    int result = 0;

    list->count = 0;
    for (skip_separators(&text); result == 0 && *text != '\0'; skip_separators(&text))
        result = *text == '{' ? add_group(&text, list, error) : add_event(&text, NULL, list, error);
    if (result == 0 && list->count == 0)
        return pmcsdk_fail(error, EINVAL, "no event is named; see 'pmcsdk list'");
    return result;
}
