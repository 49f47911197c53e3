#include "src/log/rows.h"

bool pmcsdk_log_rows_free(struct log_rows *rows)
{
    const bool failed = rows->numbers.failed || rows->shares.failed || rows->counts.failed;

    pmcsdk_buffer_free(&rows->numbers);
    pmcsdk_buffer_free(&rows->shares);
    pmcsdk_buffer_free(&rows->counts);
    return !failed;
}

void pmcsdk_log_add_share(struct log_rows *rows, uint64_t thread, const struct scope_times *ticks)
{
    const struct log_share row = {thread, ticks->calls, ticks->total_ns, ticks->self_ns,
                                  ticks->cpu_ns};
    pmcsdk_buffer_add(&rows->shares, &row, sizeof row);
}

struct log_list pmcsdk_log_counts(struct log_rows *rows, const struct counter_total *counters,
                                  uint32_t count)
{
    for (uint32_t i = 0; i < count; i++) {
        const struct log_count row = {i, counters[i].value, counters[i].enabled_ns,
                                      counters[i].running_ns, counters[i].calls};

        if ((row.value | row.enabled_ns | row.running_ns | row.calls) != 0)
            pmcsdk_buffer_add(&rows->counts, &row, sizeof row);
    }
    return TAKE_ROWS(rows->counts, struct log_count);
}

void pmcsdk_log_write_event(struct buffer *out, uint64_t time_ns, const struct profile_event *event)
{
    LOG_WRITE(out, LOG_EVENT, time_ns, .event = {event->name, event->unit, event->period});
}

void pmcsdk_log_write_counters(struct buffer *out, const struct profile_counter *counters,
                               uint32_t counter_count)
{
    for (uint32_t i = 0; i < counter_count; i++)
        LOG_WRITE(out, LOG_COUNTER, 0, .counter = {counters[i].name, counters[i].unit, 0});
}

void pmcsdk_log_write_module(struct buffer *out, uint64_t time_ns,
                             const struct profile_module *module)
{
    LOG_WRITE(out, LOG_MODULE, time_ns,
              .module = {module->kind, module->path, module->build_id, module->fingerprint,
                         module->bias, module->code_start, module->code_end,
                         module->code_file_offset});
}

void pmcsdk_log_write_labels(struct buffer *out, uint64_t time_ns, struct label_set set)
{
    for (uint32_t i = 0; i < set.count; i++)
        LOG_WRITE(out, LOG_LABEL, time_ns, .label = {set.labels[i].key, set.labels[i].value});
}

void pmcsdk_log_write_label_text(struct buffer *out, uint64_t time_ns, const char *text,
                                 size_t bytes)
{
    struct label_list list = {.count = 0};

    pmcsdk_label_list_read(&list, text, bytes);
    pmcsdk_log_write_labels(out, time_ns, (struct label_set){list.labels, list.count});
}

void pmcsdk_log_write_stack_totals(struct buffer *out, uint64_t time_ns, uint64_t stack,
                                   const struct stack_totals *totals)
{
    LOG_WRITE(out, LOG_STACK_TOTALS, time_ns,
              .stack_totals = {stack, totals->samples, totals->weight, totals->perf_samples,
                               totals->truncated, totals->latency, totals->slow_samples,
                               totals->slow_weight});
}

void pmcsdk_log_write_thread(struct buffer *out, struct log_rows *rows, uint64_t time_ns,
                             const struct profile_thread *thread, uint32_t event_count,
                             uint32_t counter_count)
{
    struct log_sampling events[MAX_PROFILE_EVENTS];

    for (uint32_t i = 0; i < event_count; i++) {
        const struct sample_counts *counts = &thread->counts[i];

        events[i] = (struct log_sampling){i,
                                          counts->timer_samples,
                                          counts->perf_samples,
                                          counts->dropped,
                                          counts->sampled,
                                          counts->total};
    }
    LOG_WRITE(out, LOG_THREAD, time_ns,
              .thread = {thread->tid,
                         thread->name,
                         thread->count,
                         thread->cpu_ns,
                         {events, event_count},
                         pmcsdk_log_counts(rows, thread->counters, counter_count)});
}
