/* What was found, in sentences: the text report begins with these. */
#include "src/analysis/heap_summary.h"
#include "src/analysis/missing_symbols.h"
#include "src/analysis/slow_summary.h"
#include "src/export/now_words.h"
#include "src/export/text_page.h"

#include <string.h>

enum { NAME_COLUMNS = 48, FURTHER_FUNCTIONS = 2, SLOW_SCOPES = 2, LEAST_SAMPLES = 10 };

struct findings {
    const struct page *page;
    const struct profile *profile;
    struct buffer words;
};

static void add_name(struct findings *findings, uint32_t function)
{
    pmcsdk_add_function(&findings->words, findings->profile->functions[function].name,
                        NAME_COLUMNS);
}

static void add_line(struct findings *findings, const char *before,
                     const struct profile_frame *frame)
{
    if (has_line(frame))
        pmcsdk_buffer_printf(&findings->words, "%s%s:%u", before, base_name(frame->file),
                             frame->line);
}

/* "CALLEE, called from FUNCTION at FILE:LINE" */
static void add_site(struct findings *findings, const struct site *site)
{
    if (site->callee != NULL) {
        add_name(findings, site->callee->function);
        pmcsdk_buffer_text(&findings->words, ", called from ");
    }
    add_name(findings, site->frame->function);
    add_line(findings, " at ", site->frame);
}

static void say(struct findings *findings, const char *label)
{
    pmcsdk_buffer_text(&findings->words, ".");
    pmcsdk_write_sentence(findings->page, &findings->words, label);
}

/* ---- Where the time goes ---- */

/* For a library's function, the program's own line that most often leads there. */
static void add_place_of(struct findings *findings, const struct summary *summary, uint32_t event,
                         uint32_t function)
{
    const struct profile *profile = findings->profile;
    const struct profile_stack *heaviest = NULL;

    for (const struct hot_line *line = summary->lines; line < summary->lines + summary->line_count;
         line++) {
        if (line->frame.function == function && pmcsdk_is_own_code(profile, &line->frame)) {
            add_line(findings, ", most of all at ", &line->frame);
            return;
        }
    }
    for (const struct profile_stack *stack = profile->stacks;
         stack < profile->stacks + profile->stack_count; stack++)
        if (stack->event == event && leaf_of(profile, stack)->function == function &&
            (heaviest == NULL || stack->totals.weight > heaviest->totals.weight))
            heaviest = stack;
    const struct site site =
        heaviest != NULL ? pmcsdk_site_of(profile, heaviest) : (struct site){0};

    if (site.callee != NULL) {
        pmcsdk_buffer_text(&findings->words, ", under ");
        add_name(findings, site.frame->function);
        add_line(findings, " at ", site.frame);
    }
}

static void find_the_time(struct findings *findings)
{
    const struct profile *profile = findings->profile;
    const uint32_t event = pmcsdk_find_event(profile, is_cpu_time);
    struct summary summary = findings->page->summary;

    if (event == NO_INDEX || samples_in(&profile->events[event].counts) < LEAST_SAMPLES ||
        (event != 0 && !pmcsdk_summarize(profile, event, findings->page->scratch, &summary)) ||
        summary.total == 0)
        return;
    const struct hot_function *hot = summary.functions;

    pmcsdk_buffer_printf(&findings->words, "%s%s of the CPU time goes to ",
                         hot->self < summary.total / 10 ? "The work is spread out: at most " : "",
                         PERCENT(hot->self, summary.total));
    add_name(findings, hot->function);
    add_place_of(findings, &summary, event, hot->function);
    for (uint32_t i = 1;
         i <= FURTHER_FUNCTIONS && i < summary.function_count && hot[i].self > summary.total / 20;
         i++) {
        pmcsdk_buffer_printf(&findings->words, "; %s to ", PERCENT(hot[i].self, summary.total));
        add_name(findings, hot[i].function);
        add_place_of(findings, &summary, event, hot[i].function);
    }
    say(findings, "busy     ");
}

/* ---- Why the slow calls were slow ---- */

/* The holder that a kept call waited longest for at that line. */
static void add_holder(struct findings *findings, uint32_t scope, const struct site *site)
{
    const struct profile *profile = findings->profile;
    struct call_wait waits[MAX_CALL_WAITS];

    for (const struct slow_call *call = profile->slow_calls;
         call < profile->slow_calls + profile->slow_call_count; call++) {
        if (call->scope != scope || pmcsdk_waits_of_call(profile, call, waits) == 0 ||
            waits->holder->holder == 0)
            continue;
        const struct profile_frame *waiter = pmcsdk_site_of(profile, waits->holder->waiter).frame;
        const struct profile_frame *holder = pmcsdk_site_of(profile, waits->holder).frame;

        if (waiter->function != site->frame->function || waiter->line != site->frame->line)
            continue;
        pmcsdk_buffer_printf(&findings->words, ", while the thread %s held the lock in ",
                             waits->holder->thread);
        add_name(findings, holder->function);
        add_line(findings, " at ", holder);
        return;
    }
}

static void explain_slow_calls(struct findings *findings, uint32_t index)
{
    const struct profile *profile = findings->profile;
    const struct profile_scope *scope = &profile->scopes[index];
    const struct slow_summary slow = pmcsdk_summarize_slow(profile, index, findings->page->scratch);
    const uint64_t off_ns = excess(slow.total_ns, slow.cpu_ns);
    const bool sees_waits = slow.event != NO_INDEX && is_elapsed_time(&profile->events[slow.event]);

    pmcsdk_buffer_printf(&findings->words, "%s call%s of ", COUNT(scope->slow_calls),
                         scope->slow_calls == 1 ? "" : "s");
    pmcsdk_scope_words(&findings->words, profile, index, NO_INDEX);
    pmcsdk_buffer_printf(&findings->words, " took over %s", DURATION(scope->slow_threshold_ns));
    if (!sees_waits && off_ns > slow.cpu_ns) {
        pmcsdk_buffer_printf(
            &findings->words,
            ", and were off the CPU for %s of that; the event 'wall' would show where",
            PERCENT(off_ns, slow.total_ns));
    } else if (slow.where.slow_weight != 0) {
        const struct hot_site *hot = slow.where.sites;

        pmcsdk_buffer_printf(&findings->words, ". %s of their %stime went to ",
                             PERCENT(hot->slow_weight, slow.where.slow_weight),
                             sees_waits ? "" : "CPU ");
        if (ends_in_pseudo_frame(profile, hot->site.callers.stack, FRAME_RUNNABLE))
            pmcsdk_buffer_text(&findings->words, "waiting for a CPU");
        else
            add_site(findings, &hot->site);
        add_holder(findings, index, &hot->site);
    }
    say(findings, "late     ");
}

/* ---- What is stuck ---- */

/* Some scopes are meant to stay open, so its age alone says nothing. NULL if none is overdue. */
static const struct open_call *overdue_call_of(const struct profile *profile,
                                               const struct profile_activity *activity, bool waits)
{
    for (const struct open_call *call = activity->calls;
         call < activity->calls + activity->call_count; call++) {
        if (call->open_ns == OPEN_TIME_UNKNOWN || call->open_ns < NS_PER_S)
            continue;
        for (const struct profile_scope *scope = profile->scopes;
             scope < profile->scopes + profile->scope_count; scope++)
            if (strcmp(scope->name, call->name) == 0 &&
                (has_threshold(scope) ? call->open_ns > scope->slow_threshold_ns
                                      : scope->bucket_count != 0 &&
                                            call->open_ns / 10 > pmcsdk_percentile_ns(scope, 99)))
                return call;
        if (waits && call + 1 == activity->calls + activity->call_count)
            return call;
    }
    return NULL;
}

static void find_the_stuck(struct findings *findings, const struct now_summary *now)
{
    const struct profile *profile = findings->profile;
    uint32_t count = 0;

    /* A deadlock's threads follow at once. */
    for (uint32_t i = 0;
         i < profile->activity_count && now->deadlock_count == 0 && now->holders != NULL; i++) {
        const struct profile_activity *activity = &profile->activities[i];
        const struct open_call *call =
            overdue_call_of(profile, activity, now->holders[i] != NO_INDEX);

        if (call == NULL || count++ != 0)
            continue;
        pmcsdk_buffer_printf(&findings->words, "A call of %s has been open for %s: ", call->name,
                             DURATION(call->open_ns));
        if (now->holders[i] != NO_INDEX) {
            pmcsdk_add_waiter_words(&findings->words, profile, now, i);
        } else {
            const struct site site = pmcsdk_site_of(profile, &activity->stack);

            pmcsdk_buffer_text(&findings->words, "it is in ");
            add_site(findings, &site);
        }
    }
    if (count > 1)
        pmcsdk_buffer_printf(&findings->words, ". %s more %s overdue", COUNT(count - 1),
                             count == 2 ? "is" : "are");
    if (count != 0)
        say(findings, "stuck    ");
}

/* ---- What is growing ---- */

static void find_the_memory(struct findings *findings)
{
    const uint32_t event = pmcsdk_event_measuring(findings->profile, MEASURES_LIVE_BYTES);
    const struct heap_summary heap =
        event != NO_INDEX ? pmcsdk_summarize_heap(findings->profile, event, findings->page->scratch)
                          : (struct heap_summary){0};

    if (heap.count == 0)
        return;
    if (heap.growing_count != 0)
        pmcsdk_buffer_printf(&findings->words,
                             "The heap grows by %s an hour, and has %s so far, in ",
                             AMOUNT(UNIT_BYTES, heap.places->ages.growth_per_hour),
                             AMOUNT(UNIT_BYTES, heap.places->bytes));
    else
        pmcsdk_buffer_printf(&findings->words,
                             "Nothing is seen to keep growing. %s of the heap's %s are from ",
                             AMOUNT(UNIT_BYTES, heap.places->bytes),
                             AMOUNT(UNIT_BYTES, findings->profile->events[event].counts.sampled));
    add_site(findings, &heap.places->site);
    say(findings, "memory   ");
}

/* ---- All of it ---- */

bool pmcsdk_write_findings(const struct page *page, const struct now_summary *now)
{
    struct findings findings = {page, page->profile, {0}};
    const size_t before = page->out->size;

    find_the_stuck(&findings, now);
    find_the_time(&findings);
    for (uint32_t i = 0, shown = 0; i < page->profile->scope_count && shown < SLOW_SCOPES; i++) {
        if (page->profile->scopes[i].slow_calls != 0) {
            explain_slow_calls(&findings, i);
            shown++;
        }
    }
    find_the_memory(&findings);
    pmcsdk_buffer_free(&findings.words);
    return page->out->size != before;
}

void pmcsdk_write_missing_symbols(const struct page *page)
{
    struct findings findings = {page, page->profile, {0}};
    struct lack lacks[MAX_LACKS];
    const size_t count = pmcsdk_find_missing_symbols(page->profile, page->scratch, lacks);

    for (const struct lack *lack = lacks; lack < lacks + count; lack++) {
        pmcsdk_buffer_printf(
            &findings.words, "%s of the samples have no %s in %s, because %s; %s",
            PERCENT(lack->weight, page->summary.total), lack->is_of_names ? "name" : "line",
            base_name(page->profile->modules[lack->module].file.path), lack->cause, lack->remedy);
        pmcsdk_write_sentence(page, &findings.words, "missing  ");
    }
    pmcsdk_buffer_free(&findings.words);
}
