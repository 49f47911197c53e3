#include "src/events/typos.h"

#include "src/arch/ppc7450/events.h"
#include "src/events/generic.h"
#include "src/events/libpfm.h"
#include "src/events/nearest.h"
#include "src/kern_iface/pmus.h"

#include <errno.h>
#include <string.h>

static void offer_generic_names(struct nearest *nearest)
{
    struct generic_event generic;

    for (unsigned i = 0; pmcsdk_generic_at(i, &generic); i++) {
        const char *aliases = generic.aliases != NULL ? generic.aliases : "";

        pmcsdk_nearest_offer(generic.name, nearest);
        for (struct term alias; pmcsdk_next_term(&aliases, ',', &alias);)
            pmcsdk_nearest_offer(alias.key, nearest);
    }
    pmcsdk_nearest_offer("interrupts", nearest);
}

static void offer_listed_names(const char *pmu, void *nearest)
{
    pmcsdk_each_in_pmu(pmu, "events", pmcsdk_nearest_offer, nearest);
}

static void offer_entry(const struct pfm_entry *entry, void *nearest)
{
    pmcsdk_nearest_offer(entry->event, nearest);
}

/* For TABLE::NAME: the table's names, or the tables if there is no such table. */
static int refuse_in_table(const struct spelling *spelling, bool has_libpfm, struct error *error)
{
    char prefix[sizeof spelling->name];
    stpcpy(prefix, spelling->name);
    char *colons = strstr(prefix, "::");
    struct nearest names = {.typed = colons + 2}, tables = {.typed = prefix};

    *colons = '\0';
    bool has_table = pmcsdk_same_word(prefix, PPC7450_TABLE);
    for (size_t i = 0; has_table && i < pmcsdk_ppc7450_event_count; i++)
        pmcsdk_nearest_offer(pmcsdk_ppc7450_events[i].name, &names);
    pmcsdk_nearest_offer(PPC7450_TABLE, &tables);
    for (struct pfm_table table = {0}; has_libpfm && pmcsdk_pfm_next_table(&table);) {
        pmcsdk_nearest_offer(table.name, &tables);
        if (pmcsdk_same_word(prefix, table.name)) {
            pmcsdk_pfm_each_entry(&table, offer_entry, &names);
            has_table = true;
        }
    }
    if (has_table)
        return pmcsdk_fail(error, ENOENT, "%s has no such event; %s", prefix,
                           pmcsdk_nearest_advice(&names, "see 'pmcsdk list --pmu NAME'"));
    return pmcsdk_fail(error, ENOENT, "there is no table '%s'; %s", prefix,
                       pmcsdk_nearest_advice(&tables, "see 'pmcsdk list --pmus'"));
}

int pmcsdk_refuse_unknown(const struct spelling *spelling, struct error *error)
{
    struct nearest nearest = {.typed = spelling->name};
    struct error no_libpfm;
    const bool has_libpfm = pmcsdk_pfm_load(&no_libpfm) == 0;

    if (strstr(spelling->name, "::") != NULL)
        return refuse_in_table(spelling, has_libpfm, error);
    offer_generic_names(&nearest);
    pmcsdk_each_pmu(offer_listed_names, &nearest);
    if (spelling->has_terms)
        pmcsdk_each_pmu(pmcsdk_nearest_offer, &nearest);
    if (has_libpfm)
        pmcsdk_pfm_each_name(pmcsdk_nearest_offer, &nearest);
    return pmcsdk_fail(
        error, ENOENT, "there is no such event%s; %s", spelling->has_terms ? " or PMU" : "",
        pmcsdk_nearest_advice(&nearest, has_libpfm ? "see 'pmcsdk list'" : no_libpfm.text));
}
