/* The slow calls of the text report: where their time went, and the slowest one by one. */
#include "src/analysis/slow_summary.h"
#include "src/export/now_words.h"
#include "src/export/text_page.h"

#include <string.h>

enum {
    NAMED_SCOPES = 8,    /* that get their counts */
    DETAILED_SCOPES = 3, /* that get more */
    SLOW_ROWS = 4,
    ORDINARY_ROWS = 2,
    SLOWEST_CALLS = 3,
    CALL_SITES = 2,
    CALL_PARTS = 5,
};

/* The parts of a sentence, which is then wrapped. */
struct slow_page {
    const struct page *page;
    struct buffer words;
};

static void end_sentence(struct slow_page *slow, const char *label)
{
    pmcsdk_write_sentence(slow->page, &slow->words, label);
}

/* ---- All the slow calls of a scope ---- */

static void write_count(struct slow_page *slow, uint32_t index, uint32_t kept)
{
    const struct profile *profile = slow->page->profile;
    const struct profile_scope *scope = &profile->scopes[index];

    pmcsdk_scope_words(&slow->words, profile, index, NO_INDEX);
    if (profile->scopes_uncounted || scope->times.calls < scope->slow_calls)
        pmcsdk_buffer_text(&slow->words, ": the calls that");
    else if (scope->slow_calls == 0)
        pmcsdk_buffer_printf(&slow->words, ": none of %s calls", COUNT(scope->times.calls));
    else
        pmcsdk_buffer_printf(&slow->words, ": %s of %s calls (%s)", COUNT(scope->slow_calls),
                             COUNT(scope->times.calls),
                             PERCENT(scope->slow_calls, scope->times.calls));
    pmcsdk_buffer_printf(&slow->words, " took over %s", DURATION(scope->slow_threshold_ns));
    if (kept != 0)
        pmcsdk_buffer_printf(&slow->words, "; the .html and .json reports list %s", COUNT(kept));
    end_sentence(slow, "slow     ");
}

static void write_notes(struct slow_page *slow, const struct slow_summary *summary)
{
    const uint64_t off_ns = excess(summary->total_ns, summary->cpu_ns);

    if (off_ns > summary->cpu_ns &&
        pmcsdk_find_event(slow->page->profile, is_elapsed_time) == NO_INDEX) {
        pmcsdk_buffer_printf(&slow->words,
                             "they were off the CPU for %s of their time; to see where they "
                             "waited, add 'wall' to PMCSDK_EVENTS",
                             PERCENT(off_ns, summary->total_ns));
        end_sentence(slow, "hint     ");
    }
    if (summary->is_mixed && summary->where.slow_weight != 0)
        pmcsdk_buffer_text(slow->page->out, INDENT
                           "SLOW includes the slow calls of scopes around it and inside it\n");
}

/* A share of the slow or the ordinary calls, and what that is in one of them. */
static void add_share(const struct page *page, enum value_unit unit, uint64_t weight,
                      uint64_t whole, uint64_t calls)
{
    pmcsdk_buffer_printf(page->out, "%6s %9s", PERCENT(weight, whole),
                         calls == 0 || weight == 0 ? "-"
                         : unit == UNIT_NS         ? DURATION(weight / calls)
                                           : pmcsdk_real_word((double)weight / (double)calls).text);
}

static void write_site(const struct page *page, const struct profile_scope *scope,
                       const struct slow_summary *summary, const struct hot_site *hot)
{
    const enum value_unit unit = page->profile->events[summary->event].unit;
    const bool is_counted = !summary->is_mixed && !page->profile->scopes_uncounted;
    const struct site_summary *all = &summary->where;

    add_share(page, unit, hot->slow_weight, all->slow_weight, is_counted ? scope->slow_calls : 0);
    pmcsdk_buffer_text(page->out, "  ");
    add_share(page, unit, hot->weight - hot->slow_weight, all->weight - all->slow_weight,
              is_counted ? excess(scope->times.calls, scope->slow_calls) : 0);
    pmcsdk_buffer_text(page->out, "  ");
    pmcsdk_add_site(page, &hot->site, COLUMNS - 36);
}

static void swap_sites(struct hot_site *a, struct hot_site *b)
{
    const struct hot_site first = *a;

    *a = *b;
    *b = first;
}

/* For a site of `wall`: whether threads were mostly blocked there. */
static bool is_wait(const struct profile *profile, const struct hot_site *hot)
{
    return hot->cpu_ns < hot->weight / 2 &&
           !ends_in_pseudo_frame(profile, hot->site.callers.stack, FRAME_RUNNABLE);
}

/* Of those from `first` on, the wait with the most slow weight goes there, if there is one. One
 * hot loop has lines enough to fill the table, and no other table ties a wait to slow calls. */
static bool bring_wait_forward(const struct profile *profile, struct hot_site *first,
                               struct hot_site *end)
{
    for (struct hot_site *hot = first; hot < end && hot->slow_weight != 0; hot++) {
        if (is_wait(profile, hot)) {
            swap_sites(first, hot);
            return true;
        }
    }
    return false;
}

/* Of those from `first` on, the one with the most ordinary weight goes there. */
static void bring_ordinary_forward(struct hot_site *first, struct hot_site *end)
{
    for (struct hot_site *hot = first + 1; hot < end; hot++)
        if (hot->weight - hot->slow_weight > first->weight - first->slow_weight)
            swap_sites(first, hot);
}

static void write_sites(const struct page *page, const struct profile_scope *scope,
                        const struct slow_summary *summary)
{
    const struct profile_event *event = &page->profile->events[summary->event];
    struct hot_site *hot = summary->where.sites, *end = hot + summary->where.count;

    pmcsdk_buffer_text(page->out, "  SLOW  PER CALL  OTHERS  PER CALL  WHERE THEIR ");
    pmcsdk_add_fitted(page->out,
                      is_elapsed_time(event) ? "TIME"
                      : is_cpu_time(event)   ? "CPU TIME"
                                             : event->name,
                      20);
    pmcsdk_buffer_text(page->out, " WENT (function < its caller)\n");
    for (; hot < end && hot < summary->where.sites + SLOW_ROWS && hot->slow_weight != 0; hot++)
        write_site(page, scope, summary, hot);
    if (is_elapsed_time(event) && bring_wait_forward(page->profile, hot, end))
        write_site(page, scope, summary, hot++);
    for (size_t rows = 0; hot < end && rows < ORDINARY_ROWS; rows++, hot++) {
        bring_ordinary_forward(hot, end);
        if (hot->weight != hot->slow_weight)
            write_site(page, scope, summary, hot);
    }
}

/* ---- One call ---- */

static void write_labels(struct slow_page *slow, struct label_set labels)
{
    for (uint32_t i = 0; i < labels.count; i++)
        pmcsdk_buffer_printf(&slow->words, "%s%s=%s", i > 0 ? " " : "", labels.labels[i].key,
                             labels.labels[i].value);
    if (labels.count != 0)
        end_sentence(slow, INDENT);
}

/* Longer parts come first, and an ancestor before a descendant that was as long. */
static bool comes_before(const struct slow_part *a, const struct slow_part *b)
{
    return a->total_ns != b->total_ns ? a->total_ns > b->total_ns : a < b;
}

static const struct slow_part *part_after(const struct slow_call *call,
                                          const struct slow_part *last)
{
    const struct slow_part *next = NULL;

    for (const struct slow_part *part = call->parts; part < call->parts + call->part_count; part++)
        if ((last == NULL || comes_before(last, part)) &&
            (next == NULL || comes_before(part, next)))
            next = part;
    return next;
}

static void write_parts(struct slow_page *slow, const struct slow_call *call)
{
    const struct slow_part *part = NULL;

    if (call->part_count == 0)
        return;
    for (size_t i = 0; i < CALL_PARTS && (part = part_after(call, part)) != NULL; i++) {
        pmcsdk_buffer_text(&slow->words, i > 0 ? ", " : "in ");
        pmcsdk_scope_words(&slow->words, slow->page->profile, part->scope, call->scope);
        pmcsdk_buffer_printf(&slow->words, " %s", pmcsdk_tight_duration_word(part->total_ns).text);
        if (part->calls > 1)
            pmcsdk_buffer_printf(&slow->words, " (%s calls)", COUNT(part->calls));
    }
    if (call->part_count > CALL_PARTS || call->lacks_parts)
        pmcsdk_buffer_text(&slow->words, ", and more scopes");
    end_sentence(slow, INDENT);
}

/* Returns whether there were any. */
static bool write_lock_waits(struct slow_page *slow, const struct slow_call *call)
{
    struct call_wait waits[MAX_CALL_WAITS];
    const size_t count = pmcsdk_waits_of_call(slow->page->profile, call, waits);

    for (size_t i = 0; i < count; i++) {
        pmcsdk_add_call_wait_words(&slow->words, slow->page->profile, &waits[i]);
        end_sentence(slow, INDENT);
    }
    return count != 0;
}

static void write_samples(const struct page *page, const struct slow_call *call, bool has_waits)
{
    const struct site_summary where = pmcsdk_sites_of_call(page->profile, call, page->scratch);
    const struct profile_event *events = page->profile->events;

    for (size_t i = 0; i < min_u64(where.count, CALL_SITES); i++) {
        pmcsdk_buffer_printf(
            page->out, INDENT "%8s  ",
            AMOUNT(events[pmcsdk_time_event(page->profile)].unit, where.sites[i].weight));
        pmcsdk_add_site(page, &where.sites[i].site, COLUMNS - strlen(INDENT) - 10);
    }
    if (call->lacks_samples)
        pmcsdk_buffer_text(page->out, INDENT "not all of its samples were kept\n");
    else if (where.count == 0 && !has_waits)
        pmcsdk_buffer_text(page->out, INDENT "no sample fell in it\n");
}

static void write_call(struct slow_page *slow, const struct slow_call *call, const char *label)
{
    pmcsdk_buffer_printf(&slow->words, "%s (%s on the CPU, %s off) from %s, %s %s %u",
                         DURATION(call->total_ns), DURATION(call->cpu_ns),
                         DURATION(excess(call->total_ns, call->cpu_ns)),
                         pmcsdk_utc_ms_word(call->start_unix_ns).text,
                         call->was_suspended ? "ending on" : "on", call->thread, call->tid);
    if (slow->page->profile->process_count > 1 && call->tid != call->pid)
        pmcsdk_buffer_printf(&slow->words, " of %s %u", call->process, call->pid);
    end_sentence(slow, label);
    write_labels(slow, call->labels);
    write_parts(slow, call);
    write_samples(slow->page, call, write_lock_waits(slow, call));
}

static void write_calls(struct slow_page *slow, uint32_t scope, const struct slow_call *latest)
{
    const struct profile *profile = slow->page->profile;
    size_t shown = 0;

    pmcsdk_buffer_text(slow->page->out, "\n");
    for (uint32_t i = 0; i < profile->slow_call_count && shown < SLOWEST_CALLS; i++) {
        static const char *const labels[SLOWEST_CALLS] = {"slowest  ", "second   ", "third    "};
        const struct slow_call *call = &profile->slow_calls[i];

        if (call->scope == scope) {
            write_call(slow, call, labels[shown++]);
            latest = call == latest ? NULL : latest;
        }
    }
    if (latest != NULL)
        write_call(slow, latest, "latest   ");
}

/* ---- The scopes ---- */

static void write_scope(struct slow_page *slow, uint32_t index, bool in_detail)
{
    const struct page *page = slow->page;
    const struct slow_summary summary = pmcsdk_summarize_slow(page->profile, index, page->scratch);

    write_count(slow, index, summary.kept);
    if (!in_detail)
        return;
    write_notes(slow, &summary);
    if (summary.where.slow_weight != 0 &&
        (summary.kept != 0 || page->profile->scopes[index].slow_calls != 0))
        write_sites(page, &page->profile->scopes[index], &summary);
    if (summary.kept != 0)
        write_calls(slow, index, summary.latest);
}

/* The named scope with the most slow calls that is not yet `done`, or NO_INDEX. */
static uint32_t next_scope(const struct profile *profile, const bool *done)
{
    uint32_t next = NO_INDEX;

    for (uint32_t i = 0; i < profile->scope_count; i++)
        if (has_threshold(&profile->scopes[i]) && !done[i] &&
            (next == NO_INDEX || profile->scopes[i].slow_calls > profile->scopes[next].slow_calls))
            next = i;
    return next;
}

void pmcsdk_write_slow_calls(const struct page *page)
{
    const struct profile *profile = page->profile;
    bool *done = ARENA_NEW(page->scratch, bool, profile->scope_count);
    struct slow_page slow = {.page = page};
    uint32_t named = 0;

    for (uint32_t i = 0; i < profile->scope_count; i++)
        named += has_threshold(&profile->scopes[i]);
    for (uint32_t shown = 0; done != NULL && shown < min_u64(named, NAMED_SCOPES); shown++) {
        const uint32_t scope = next_scope(profile, done);

        done[scope] = true;
        pmcsdk_buffer_text(page->out, shown <= DETAILED_SCOPES ? "\n" : "");
        write_scope(&slow, scope, shown < DETAILED_SCOPES);
    }
    if (named > NAMED_SCOPES)
        pmcsdk_write_more(page, named - NAMED_SCOPES);
    pmcsdk_buffer_free(&slow.words);
}
