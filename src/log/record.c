#include "src/log/record.h"

/* clang-format off */
#define AT(member) offsetof(struct log_record, member)
#define NUMBER(part, name) {#name, LOG_NUMBER, AT(part.name), 0, NULL}
#define ADDRESS(part, name) {#name, LOG_ADDRESS, AT(part.name), 0, NULL}
#define CHANGE(part, name) {#name, LOG_CHANGE, AT(part.name), 0, NULL}
#define STRING(part, name) {#name, LOG_STRING, AT(part.name), 0, NULL}
#define TEXT {"text", LOG_STRING, AT(text), 0, NULL}
#define LIST(kind, part, name, row, columns)                                                       \
    {#name, kind, AT(part.name), sizeof(row) / sizeof(uint64_t), columns}
#define COUNTS(part)                                                                               \
    LIST(LOG_CHANGES, part, counts, struct log_count, "counter value enabled_ns running_ns calls")
/* clang-format on */

_Static_assert(sizeof(struct log_sampling) == LOG_MAX_COLUMNS * sizeof(uint64_t), "the widest row");

const struct log_layout pmcsdk_log_layouts[LOG_TYPES] = {
    [LOG_PROCESS] = {"process",
                     {NUMBER(process, start_unix_ns), NUMBER(process, pid),
                      STRING(process, program), NUMBER(process, others),
                      ADDRESS(process, identity)}},
    [LOG_EVENT] = {"event",
                   {STRING(event, name), NUMBER(event, unit), NUMBER(event, period),
                    NUMBER(event, measure_1)}},
    [LOG_COUNTER] = {"counter", {STRING(counter, name), NUMBER(counter, unit)}},
    [LOG_MODULE] = {"module",
                    {NUMBER(module, kind), STRING(module, path), STRING(module, build_id),
                     ADDRESS(module, fingerprint), ADDRESS(module, bias),
                     ADDRESS(module, code_start), ADDRESS(module, code_end),
                     ADDRESS(module, code_offset)}},
    [LOG_LOCATION] = {"location",
                      {NUMBER(location, module_1), ADDRESS(location, address),
                       NUMBER(location, is_data)}},
    [LOG_TEXT] = {"text", {TEXT}},
    [LOG_NAME] = {"name",
                  {NUMBER(name, location), ADDRESS(name, function_start), NUMBER(name, is_final),
                   LIST(LOG_NUMBERS, name, frames, struct log_frame, "function_1 file_1 line")}},
    [LOG_SCOPE] = {"scope", {NUMBER(scope, parent_1), STRING(scope, name)}},
    [LOG_STACK] = {"stack",
                   {NUMBER(stack, event), STRING(stack, thread), NUMBER(stack, scope_1),
                    NUMBER(stack, data_1),
                    LIST(LOG_NUMBERS, stack, locations, uint64_t[1], "location")}},
    [LOG_SAMPLE] = {"sample",
                    {NUMBER(sample, tid), NUMBER(sample, stack), NUMBER(sample, flags),
                     NUMBER(sample, weight), ADDRESS(sample, address), NUMBER(sample, latency)}},
    [LOG_MARK] = {"mark", {NUMBER(mark, tid), STRING(mark, thread), STRING(mark, text)}},
    [LOG_STRETCH] = {"stretch",
                     {NUMBER(stretch, since_ns), NUMBER(stretch, tick_fs), CHANGE(stretch, cpu_ns),
                      CHANGE(stretch, profiler_cpu_ns), CHANGE(stretch, lost_calls),
                      CHANGE(stretch, lost_marks), CHANGE(stretch, signals),
                      CHANGE(stretch, handler_ticks), CHANGE(stretch, scope_ticks),
                      NUMBER(stretch, is_tick_only), CHANGE(stretch, folded_calls)}},
    [LOG_STACK_TOTALS] = {"stack_totals",
                          {NUMBER(stack_totals, stack), CHANGE(stack_totals, samples),
                           CHANGE(stack_totals, weight), CHANGE(stack_totals, perf_samples),
                           CHANGE(stack_totals, truncated), CHANGE(stack_totals, latency),
                           CHANGE(stack_totals, slow_samples), CHANGE(stack_totals, slow_weight),
                           CHANGE(stack_totals, objects), CHANGE(stack_totals, variance)}},
    [LOG_SCOPE_TOTALS] = {"scope_totals",
                          {NUMBER(scope_totals, scope), CHANGE(scope_totals, calls),
                           CHANGE(scope_totals, total_ticks), CHANGE(scope_totals, self_ticks),
                           CHANGE(scope_totals, cpu_ticks), CHANGE(scope_totals, abandoned),
                           NUMBER(scope_totals, max_ticks),
                           LIST(LOG_CHANGES, scope_totals, buckets, struct log_bucket,
                                "ticks calls"),
                           LIST(LOG_CHANGES, scope_totals, threads,
                                struct log_share, "thread calls total_ticks self_ticks cpu_ticks"),
                           COUNTS(scope_totals), CHANGE(scope_totals, slow_calls)}},
    [LOG_THREAD] = {"thread",
                    {NUMBER(thread, tid), STRING(thread, name), CHANGE(thread, count),
                     CHANGE(thread, cpu_ns),
                     LIST(LOG_CHANGES, thread, events, struct log_sampling,
                          "event timer_samples perf_samples dropped sampled total"),
                     COUNTS(thread), NUMBER(thread, serial), NUMBER(thread, has_ended)}},
    [LOG_THREAD_MOVE] = {"thread_move",
                         {NUMBER(thread_move, tid), STRING(thread_move, name),
                          NUMBER(thread_move, new_tid), STRING(thread_move, new_name)}},
    [LOG_READING] = {"reading",
                     {NUMBER(reading, occasion), NUMBER(reading, pid), NUMBER(reading, tid),
                      STRING(reading, thread), COUNTS(reading)}},
    [LOG_WARNING] = {"warning", {TEXT}},
    [LOG_END] = {"end", {{NULL, LOG_NUMBER, 0, 0, NULL}}},
    [LOG_LABEL] = {"label", {STRING(label, key), STRING(label, value)}},
    [LOG_SLOW_RULE] = {"slow_rule",
                       {STRING(slow_rule, name), NUMBER(slow_rule, threshold_ns),
                        NUMBER(slow_rule, was_seen)}},
    [LOG_SLOW_CALL] =
        {"slow_call",
         {NUMBER(slow_call, scope), NUMBER(slow_call, pid), NUMBER(slow_call, tid),
          STRING(slow_call, thread), NUMBER(slow_call, start_ns), NUMBER(slow_call, total_ns),
          NUMBER(slow_call, cpu_ns), NUMBER(slow_call, flags),
          LIST(LOG_NUMBERS, slow_call, parts, struct log_slow_part, "scope calls total_ns"),
          LIST(LOG_NUMBERS, slow_call, stacks, struct log_slow_stack, "stack samples weight")}},
    [LOG_LEVEL_ROW] = {"level_row",
                       {NUMBER(level_row, stack), NUMBER(level_row, samples),
                        NUMBER(level_row, weight), NUMBER(level_row, objects),
                        NUMBER(level_row, variance), CHANGE(level_row, mean_born_ms),
                        CHANGE(level_row, first_born_ms), NUMBER(level_row, growth_per_hour)}},
    [LOG_LEVEL] = {"level", {NUMBER(level, event), NUMBER(level, weight), NUMBER(level, read_ns)}},
    [LOG_RESIDENT] = {"resident", {LIST(LOG_NUMBERS, resident, parts, uint64_t[1], "bytes")}},
};
