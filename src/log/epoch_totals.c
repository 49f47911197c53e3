/* An epoch's sums, as one stretch of a log. A tick there is a nanosecond. */
#include "src/log/page.h"
#include "src/model/slow_calls.h"
#include "src/model/timeline.h"

static void write_stretch(const struct log_page *page)
{
    const struct process_sums *sums = &page->whole.sums;

    PAGE_WRITE(page, LOG_STRETCH,
               .stretch = {excess(page->whole.start_unix_ns, page->writer->origin_unix_ns),
                           FS_PER_NS, sums->cpu_ns, sums->cost.threads_ns, sums->lost_calls,
                           sums->lost_marks, sums->cost.signals, sums->cost.handlers_ns,
                           sums->cost.scopes_ns, page->whole.is_tick_only, sums->folded_calls,
                           excess(page->whole.count, 1), sums->cost.reports_ns, sums->queued_ns});
}

static void write_untimed_samples(struct log_page *page)
{
    const struct epoch *epoch = page->copier.from;

    for (uint32_t i = 0; i < epoch->stacks.count; i++) {
        struct stack_totals rest = *totals_at(epoch, i);

        if (timeline_length(epoch) != 0)
            SUBTRACT_SUMS(&rest, &page->timed[i]);
        if (HAS_SUMS(&rest) && pmcsdk_copy_stack(&page->copier, i) != NO_INDEX)
            PAGE_WRITE(page, LOG_STACK_TOTALS,
                       .stack_totals = {pmcsdk_copy_stack(&page->copier, i), rest.samples,
                                        rest.weight, rest.perf_samples, rest.truncated,
                                        rest.latency, rest.slow_samples, rest.slow_weight,
                                        rest.objects, rest.variance});
    }
}

static void add_count(struct log_page *page, uint32_t counter, struct counter_total count)
{
    if (HAS_SUMS(&count) && page->copier.counters[counter] != NO_INDEX)
        ADD_ROW(page->rows[2], struct log_count, page->copier.counters[counter], count.value,
                count.enabled_ns, count.running_ns, count.calls);
}

/* ---- Scopes ---- */

/* `next_share_1` links a scope's shares, from `share_1` on. Each is an index plus one, or 0. */
static void write_scope(struct log_page *page, uint32_t scope, uint32_t share_1,
                        const uint32_t *next_share_1)
{
    const struct epoch *epoch = page->copier.from;
    const struct scope_row *row = scope_at(epoch, scope);
    const struct scope_times *all = &row->sums.times;
    const struct latency_bucket *buckets = row->buckets.data;

    for (uint32_t i = 0; i < row->bucket_count && !row->is_partial; i++)
        if (buckets[i].calls != 0)
            ADD_ROW(page->rows[0], struct log_bucket, buckets[i].ns, buckets[i].calls);
    for (bool has_processes = false; share_1 != 0; share_1 = next_share_1[share_1 - 1]) {
        const struct scope_times *part = ROW_AT(epoch->shares, struct scope_times, share_1 - 1);
        const uint32_t thread = KEY_AT(epoch->shares, struct share_key, share_1 - 1)->thread;
        const char *process = process_in_name(epoch, thread);

        ADD_ROW(page->rows[1], struct log_share, page_text(page, text_at(epoch, thread)),
                part->calls, part->total_ns, part->self_ns, part->cpu_ns);
        ADD_ROW(page->rows[3], uint64_t, process != NULL ? 1 + page_text(page, process) : 0);
        has_processes |= process != NULL;
        if (!has_processes && next_share_1[share_1 - 1] == 0)
            page->rows[3].size = 0;
    }
    for (uint32_t i = 0; i < epoch->counter_count && !row->is_partial; i++)
        add_count(page, i, scope_count_of(row, i));
    PAGE_WRITE(page, LOG_SCOPE_TOTALS,
               .scope_totals = {pmcsdk_copy_scope(&page->copier, scope), all->calls, all->total_ns,
                                all->self_ns, all->cpu_ns, row->sums.abandoned,
                                row->is_partial ? 0 : row->max_ns,
                                TAKE_ROWS(page->rows[0], struct log_bucket),
                                TAKE_ROWS(page->rows[1], struct log_share),
                                TAKE_ROWS(page->rows[2], struct log_count), row->sums.slow_calls,
                                TAKE_ROWS(page->rows[3], uint64_t)});
}

static void write_scopes(struct log_page *page)
{
    const struct epoch *epoch = page->copier.from;
    uint32_t *first_share_1 = ARENA_NEW(&page->scratch, uint32_t, epoch->scopes.count);
    uint32_t *next_share_1 = ARENA_NEW(&page->scratch, uint32_t, epoch->shares.count);

    if (page->scratch.failed)
        return;
    for (uint32_t i = epoch->shares.count; i-- > 0;) {
        uint32_t *first_1 = &first_share_1[KEY_AT(epoch->shares, struct share_key, i)->scope];

        next_share_1[i] = *first_1;
        *first_1 = i + 1;
    }
    for (uint32_t i = 0; i < epoch->scopes.count; i++)
        if (scope_has_data(scope_at(epoch, i)))
            write_scope(page, i, first_share_1[i], next_share_1);
}

/* ---- Threads ---- */

/* The serials of different processes may be equal, so in a merged log the row's index serves. Those
 * of a root and its workers are not. */
static void write_thread(struct log_page *page, uint32_t index, const struct thread_sums *thread)
{
    const struct epoch *epoch = page->copier.from;
    const bool keeps_serial = thread->serial == 0 || page->writer->identity != 0;

    for (uint32_t i = 0; i < epoch->event_count; i++) {
        const struct sample_counts *counts = &thread->events[i];

        if (page->copier.events[i] != NO_INDEX)
            ADD_ROW(page->rows[0], struct log_sampling, page->copier.events[i],
                    counts->timer_samples, counts->perf_samples, counts->dropped, counts->sampled,
                    counts->total);
    }
    for (uint32_t i = 0; i < epoch->counter_count; i++)
        add_count(page, i, thread->counters[i]);
    PAGE_WRITE(page, LOG_THREAD,
               .thread = {thread->tid, text_at(epoch, thread->name), thread->count, thread->cpu_ns,
                          TAKE_ROWS(page->rows[0], struct log_sampling),
                          TAKE_ROWS(page->rows[2], struct log_count),
                          keeps_serial ? thread->serial : (uint64_t)index + 1,
                          thread->serial != 0 && thread->has_ended,
                          process_in_name(epoch, thread->name)});
}

static void write_threads(struct log_page *page)
{
    const struct epoch *epoch = page->copier.from;
    struct thread_sums thread;

    for (uint32_t i = 0; i < epoch->threads.count; i++)
        if (pmcsdk_epoch_thread_at(epoch, i, &thread))
            write_thread(page, i, &thread);
    for (uint32_t i = 0; i < epoch->counter_count; i++)
        add_count(page, i, epoch->counters[i].of_no_thread);
    if (page->rows[2].size != 0)
        PAGE_WRITE(page, LOG_READING,
                   .reading = {LOG_TOTAL, page->whole.pid, 0, NULL,
                               TAKE_ROWS(page->rows[2], struct log_count)});
}

/* ---- Slow calls ---- */

static void add_slow_stack(struct log_page *page, const struct slow_stack *stack)
{
    const uint32_t number = pmcsdk_copy_stack(&page->copier, stack->stack);
    const uint32_t waiter = pmcsdk_copy_stack(&page->copier, stack->waiter_1 - 1);

    if (number == NO_INDEX)
        return;
    if (waiter != NO_INDEX)
        ADD_ROW(page->rows[2], struct log_slow_wait,
                page->rows[1].size / sizeof(struct log_slow_stack), waiter, stack->holder);
    ADD_ROW(page->rows[1], struct log_slow_stack, number, stack->samples, stack->weight);
}

static void write_slow_call(struct log_page *page, const struct slow_record *call)
{
    struct label_list labels = {.count = 0};

    for (const struct slow_part *part = call->parts; part < call->parts + call->part_count; part++)
        ADD_ROW(page->rows[0], struct log_slow_part, pmcsdk_copy_scope(&page->copier, part->scope),
                part->calls, part->total_ns);
    for (uint32_t i = 0; i < call->stack_count; i++)
        add_slow_stack(page, &call->stacks[i]);
    pmcsdk_label_list_read(&labels, call->labels, call->label_bytes);
    page_write_labels(page, &labels);
    PAGE_WRITE(page, LOG_SLOW_CALL,
               .slow_call = {pmcsdk_copy_scope(&page->copier, call->scope),
                             call->pid != page->whole.pid ? call->pid : 0, call->tid,
                             text_at(page->copier.from, call->thread),
                             call->start_unix_ns - page->writer->origin_unix_ns, call->total_ns,
                             call->cpu_ns, call->flags,
                             TAKE_ROWS(page->rows[0], struct log_slow_part),
                             TAKE_ROWS(page->rows[1], struct log_slow_stack),
                             TAKE_ROWS(page->rows[2], struct log_slow_wait),
                             process_in_name(page->copier.from, call->thread)});
}

void pmcsdk_write_epoch_totals(struct log_page *page)
{
    struct call_cursor at = {0, 0};

    write_stretch(page);
    write_untimed_samples(page);
    write_scopes(page);
    write_threads(page);
    pmcsdk_write_epoch_levels(page);
    for (const struct slow_record *call; (call = next_slow_call(page->copier.from, &at)) != NULL;)
        write_slow_call(page, call);
}
