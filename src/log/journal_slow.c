/* The slow calls that have come since the last write. */
#include "src/log/journal.h"

static void write_call(struct journal *journal, const struct kept_call *kept, struct buffer *out)
{
    const struct slow_record *record = &kept->record;
    const uint64_t scope = pmcsdk_journal_scope_1(journal, record->scope, out) - 1;
    struct log_slow_part parts[MAX_RECORD_PARTS];
    struct log_slow_stack stacks[MAX_RECORD_STACKS];

    for (uint32_t i = 0; i < record->part_count; i++)
        parts[i] =
            (struct log_slow_part){pmcsdk_journal_scope_1(journal, record->parts[i].scope, out) - 1,
                                   record->parts[i].calls, record->parts[i].total_ns};
    for (uint32_t i = 0; i < record->stack_count; i++)
        stacks[i] = (struct log_slow_stack){record->stacks[i].stack, record->stacks[i].samples,
                                            record->stacks[i].weight};
    pmcsdk_log_write_label_text(out, journal->time_ns, record->labels, record->label_bytes);
    LOG_WRITE(out, LOG_SLOW_CALL, journal->time_ns,
              .slow_call = {scope,
                            0,
                            record->tid,
                            kept->thread.text,
                            record->start_ns,
                            record->total_ns,
                            record->cpu_ns,
                            record->flags,
                            {parts, record->part_count},
                            {stacks, record->stack_count}});
}

void pmcsdk_journal_write_slow_calls(struct journal *journal, const struct slow_store *slow,
                                     struct buffer *out)
{
    for (size_t rule = 0; rule < MAX_SLOW_RULES; rule++)
        for (const struct kept_call *call = slow->newest[rule];
             call != NULL && call->number >= journal->next_slow_call; call = call->older)
            write_call(journal, call, out);
    journal->next_slow_call = slow->count;
}
