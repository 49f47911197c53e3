#include "src/events/pmu_terms.h"

#include "src/events/nearest.h"
#include "src/events/syntax.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

enum { DEFINITION_BYTES = 256 };

/* Nearly all of sysfs is in lower case; POWER's events are not. */
static bool read_definition(const struct pmu *pmu, const char *folder, const char *name,
                            char text[DEFINITION_BYTES])
{
    char lower[EVENT_NAME_BYTES] = {0};

    for (size_t i = 0; name[i] != '\0' && i + 1 < sizeof lower; i++)
        lower[i] = ascii_lower(name[i]);
    return pmcsdk_pmu_read(pmu->name, folder, name, text, DEFINITION_BYTES) ||
           pmcsdk_pmu_read(pmu->name, folder, lower, text, DEFINITION_BYTES);
}

bool pmcsdk_pmu_has_event(const struct pmu *pmu, const char *name)
{
    char text[DEFINITION_BYTES];
    return read_definition(pmu, "events", name, text);
}

/* Some bits of one of the attribute's words. */
struct field {
    __u64 *word;
    uint64_t mask;
};

static __u64 *word_named(const char *name, struct perf_event_attr *attr)
{
    return pmcsdk_same_word(name, "config")    ? &attr->config
           : pmcsdk_same_word(name, "config1") ? &attr->config1
           : pmcsdk_same_word(name, "config2") ? &attr->config2
                                               : NULL;
}

/* "0-7,32-35,40". 0 if that is not the form. */
static uint64_t parse_bits(const char *text)
{
    uint64_t mask = 0, low = 0, high = 0;

    for (struct term range; pmcsdk_next_term(&text, ',', &range);) {
        char *dash = strchr(range.key, '-');

        if (dash != NULL)
            *dash = '\0';
        if (!pmcsdk_parse_number(range.key, &low) ||
            !pmcsdk_parse_number(dash != NULL ? dash + 1 : range.key, &high) || low > high ||
            high > 63)
            return 0;
        mask |= (UINT64_MAX >> (63 - high)) & (UINT64_MAX << low);
    }
    return mask;
}

/* Its word is NULL if the PMU has no such field. */
static struct field find_field(const struct pmu *pmu, const char *name,
                               struct perf_event_attr *attr)
{
    char format[DEFINITION_BYTES];
    char *colon = read_definition(pmu, "format", name, format) ? strchr(format, ':') : NULL;

    if (colon == NULL)
        return (struct field){word_named(name, attr), UINT64_MAX};
    *colon = '\0';
    const uint64_t mask = parse_bits(colon + 1);
    return (struct field){mask != 0 ? word_named(format, attr) : NULL, mask};
}

/* Spreads the value over the field's bits, from the lowest. False if it is too large. */
static bool deposit(struct field field, uint64_t value)
{
    *field.word &= ~field.mask;
    for (uint64_t left = field.mask; left != 0; left &= left - 1, value >>= 1)
        if (value & 1)
            *field.word |= left & -left;
    return value == 0;
}

/* In hwpmc's words. */
static const char *capability_of(const char *key)
{
    static const char *const pairs[][2] = {
        {"edge", "edge"},           {"inv", "invert"},      {"cmask", "threshold"},
        {"threshold", "threshold"}, {"umask", "qualifier"},
    };

    for (size_t i = 0; i < COUNT_OF(pairs); i++)
        if (pmcsdk_same_word(key, pairs[i][0]))
            return pairs[i][1];
    return NULL;
}

static int refuse_term(const struct pmu *pmu, const struct term *term, struct error *error)
{
    static const char *const ours[] = {"period", "freq", "name",       "addr",
                                       "code",   "data", "branch_type"};
    struct nearest nearest = {.typed = term->key};

    if (capability_of(term->key) != NULL)
        return pmcsdk_fail(error, ENODEV,
                           "the PMU '%s' lacks the '%s' capability; leave out the term '%s'",
                           pmu->name, capability_of(term->key), term->key);
    pmcsdk_each_in_pmu(pmu->name, "format", pmcsdk_nearest_offer, &nearest);
    pmcsdk_each_in_pmu(pmu->name, "events", pmcsdk_nearest_offer, &nearest);
    for (size_t i = 0; i < COUNT_OF(ours); i++)
        pmcsdk_nearest_offer(ours[i], &nearest);
    return pmcsdk_fail(error, ENOENT, "the PMU '%s' has no term or event '%s'; %s", pmu->name,
                       term->key, pmcsdk_nearest_advice(&nearest, "see 'pmcsdk list --pmu NAME'"));
}

static int set_field(const struct pmu *pmu, const struct term *term, struct perf_event_attr *attr,
                     struct error *error)
{
    const struct field field = find_field(pmu, term->key, attr);
    uint64_t value = 1;

    if (field.word == NULL)
        return refuse_term(pmu, term, error);
    if (term->has_value && !pmcsdk_parse_number(term->value, &value))
        return pmcsdk_fail(error, EINVAL, "the term '%s' needs a number, not '%s'", term->key,
                           term->value);
    if (!deposit(field, value))
        return pmcsdk_fail(error, EINVAL, "%s=%s is too large; the most is %#" PRIx64, term->key,
                           term->value, UINT64_MAX >> (64 - __builtin_popcountll(field.mask)));
    return 0;
}

static bool has_term(const char *terms, const char *key)
{
    for (struct term term; pmcsdk_next_term(&terms, ',', &term);)
        if (pmcsdk_same_word(term.key, key))
            return true;
    return false;
}

/* A definition may leave a value to the user, with '?', and may suggest a period. */
static int apply_definition(const struct pmu *pmu, const char *definition, const char *user_terms,
                            struct perf_event_attr *attr, struct error *error)
{
    int result = 0;

    for (struct term term; result == 0 && pmcsdk_next_term(&definition, ',', &term);) {
        if (strcmp(term.key, "period") == 0 || has_term(user_terms, term.key))
            continue;
        result = strcmp(term.value, "?") == 0
                     ? pmcsdk_fail(error, EINVAL, "it needs a value for the term '%s'", term.key)
                     : set_field(pmu, &term, attr, error);
    }
    return result;
}

static bool names_an_event(const struct pmu *pmu, const struct term *term)
{
    uint64_t code = 0;
    return !term->has_value &&
           (pmcsdk_pmu_has_event(pmu, term->key) || pmcsdk_parse_raw_code(term->key, &code));
}

int pmcsdk_pmu_apply_terms(const struct pmu *pmu, const char *terms, struct perf_event_attr *attr,
                           struct error *error)
{
    char definition[DEFINITION_BYTES];
    struct term term;
    uint64_t code = 0;
    int result = 0;

    /* The event goes first, wherever it stands, so that the other terms can amend it. */
    for (const char *rest = terms; result == 0 && pmcsdk_next_term(&rest, ',', &term);) {
        if (!names_an_event(pmu, &term))
            continue;
        if (read_definition(pmu, "events", term.key, definition))
            result = apply_definition(pmu, definition, terms, attr, error);
        else if (pmcsdk_parse_raw_code(term.key, &code))
            attr->config = code;
    }
    for (const char *rest = terms; result == 0 && pmcsdk_next_term(&rest, ',', &term);)
        if (!names_an_event(pmu, &term))
            result = set_field(pmu, &term, attr, error);
    return result;
}

void pmcsdk_pmu_set_generic(const struct pmu *pmu, bool is_one_of_several,
                            const struct generic_event *event, struct perf_event_attr *attr)
{
    struct error ignored;

    /* Before Linux 6.6, ARM's driver does not take a PMU's type in the upper half of the code. */
    attr->type = pmu->type;
    if (is_one_of_several && event->arm_name != NULL &&
        pmcsdk_pmu_has_event(pmu, event->arm_name) &&
        pmcsdk_pmu_apply_terms(pmu, event->arm_name, attr, &ignored) == 0)
        return;
    attr->type = event->type;
    attr->config =
        event->config | (is_one_of_several ? (uint64_t)pmu->type << PERF_PMU_TYPE_SHIFT : 0);
}

uint64_t pmcsdk_pmu_user_read_config1(const struct pmu *pmu)
{
    struct perf_event_attr attr = {0};
    const struct field field = find_field(pmu, "rdpmc", &attr);

    return field.word == &attr.config1 ? field.mask : 0;
}

uint64_t pmcsdk_pmu_software_filter_config2(const struct pmu *pmu)
{
    struct perf_event_attr attr = {0};
    const struct field field = find_field(pmu, "swfilt", &attr);

    return field.word == &attr.config2 ? field.mask : 0;
}

bool pmcsdk_pmu_has_topdown_metrics(const struct pmu *pmu)
{
    struct perf_event_attr slots = {0};
    struct error ignored;

    return pmcsdk_pmu_has_event(pmu, "slots") &&
           pmcsdk_pmu_apply_terms(pmu, "slots", &slots, &ignored) == 0 &&
           topdown_role_of(&slots) == TOPDOWN_SLOTS;
}

struct listing {
    const struct pmu *pmu;
    uint64_t config;
    bool has_any, has_it;
};

static void compare_with_listed(const char *name, void *argument)
{
    struct listing *listing = argument;
    struct perf_event_attr attr = {0};
    struct error ignored;

    listing->has_any = true;
    listing->has_it |= pmcsdk_pmu_apply_terms(listing->pmu, name, &attr, &ignored) != 0 ||
                       attr.config == listing->config;
}

bool pmcsdk_pmu_lists_only_others(const struct pmu *pmu, const struct perf_event_attr *attr)
{
    struct listing listing = {pmu, attr->config, false, false};

    pmcsdk_each_in_pmu(pmu->name, "events", compare_with_listed, &listing);
    return listing.has_any && !listing.has_it;
}
