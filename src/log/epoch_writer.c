/* The definitions and the timeline. epoch_totals.c writes the sums. */
#include "src/log/epoch_writer.h"

#include "src/log/page.h"
#include "src/model/levels.h"
#include "src/model/now.h"
#include "src/model/slow_calls.h"
#include "src/model/timeline.h"

/* How many rows of each table a log has defined. */
struct extent {
    uint32_t events, counters, modules, locations, scopes, stacks, warnings;
};

static struct extent extent_of(const struct epoch *defined)
{
    return (struct extent){defined->event_count,     defined->counter_count, defined->modules.count,
                           defined->locations.count, defined->scopes.count,  defined->stacks.count,
                           defined->warnings.count};
}

/* ---- Definitions ---- */

static void define_types(const struct log_page *page, const struct extent *known)
{
    const struct epoch *defined = page->copier.to;

    for (const struct event_type *type = defined->events + known->events;
         type < defined->events + defined->event_count; type++)
        PAGE_WRITE(page, LOG_EVENT,
                   .event = {type->name, type->unit, type->period, (uint64_t)type->measure + 1});
    for (const struct counter_type *type = defined->counters + known->counters;
         type < defined->counters + defined->counter_count; type++)
        PAGE_WRITE(page, LOG_COUNTER, .counter = {.name = type->name, .unit = type->unit});
}

static void define_stack(struct log_page *page, uint32_t stack)
{
    const struct epoch *defined = page->copier.to;
    const struct stack_head *head = stack_at(defined, stack);
    struct label_list labels;

    pmcsdk_epoch_label_list(defined, head->labels, &labels);
    page_write_labels(page, &labels);
    for (uint32_t i = 0; i < depth_at(defined, stack); i++)
        ADD_ROW(page->rows[0], uint64_t, locations_of(head)[i]);
    PAGE_WRITE(page, LOG_STACK,
               .stack = {head->event, text_at(defined, head->thread), head->scope + 1,
                         head->datum + 1, TAKE_ROWS(page->rows[0], uint64_t),
                         process_in_name(defined, head->thread)});
}

/* Writes the rows that the copier has added since `known`. */
static void define_new_rows(struct log_page *page, const struct extent *known)
{
    const struct epoch *defined = page->copier.to;

    define_types(page, known);
    for (uint32_t i = known->modules; i < defined->modules.count; i++) {
        const struct module_info *file = ROW_AT(defined->modules, struct module_info, i);

        PAGE_WRITE(page, LOG_MODULE,
                   .module = {file->kind, file->path, file->build_id, file->fingerprint, file->bias,
                              file->code_start, file->code_end, file->code_file_offset});
    }
    for (uint32_t i = known->locations; i < defined->locations.count; i++) {
        const struct place *place = KEY_AT(defined->locations, struct place, i);

        PAGE_WRITE(page, LOG_LOCATION,
                   .location = {place->module + 1, place->address, place->is_data});
        ADD_ROW(page->writer->name_ranks, uint8_t, 0);
    }
    for (uint32_t i = known->scopes; i < defined->scopes.count; i++)
        PAGE_WRITE(page, LOG_SCOPE,
                   .scope = {parent_at(defined, i) + 1, scope_name_at(defined, i)});
    for (uint32_t i = known->stacks; i < defined->stacks.count; i++)
        define_stack(page, i);
    for (uint32_t i = known->warnings; i < defined->warnings.count; i++)
        PAGE_WRITE(page, LOG_WARNING, .text = KEY_AT(defined->warnings, char, i));
}

/* The program comes first, since a reader takes the first executable for it. */
static void copy_rows(struct log_page *page)
{
    const struct epoch *epoch = page->copier.from;
    struct call_cursor at = {0, 0};
    struct level_cursor level = {0, 0};
    struct now_cursor now = {0, NULL, NULL};

    pmcsdk_copy_module(&page->copier, page->whole.executable);
    for (uint32_t i = 0; i < epoch->stacks.count; i++)
        if (HAS_SUMS(totals_at(epoch, i)))
            pmcsdk_copy_stack(&page->copier, i);
    for (const struct level_row *row; (row = next_level_row(epoch, &level)) != NULL;)
        pmcsdk_copy_stack(&page->copier, (uint32_t)row->stack);
    for (size_t i = 0; i < timeline_length(epoch); i++)
        pmcsdk_copy_stack(&page->copier, timeline_of(epoch)[i].stack);
    for (uint32_t i = 0; i < epoch->scopes.count; i++)
        if (scope_has_data(scope_at(epoch, i)))
            pmcsdk_copy_scope(&page->copier, i);
    for (const struct slow_record *call; (call = next_slow_call(epoch, &at)) != NULL;) {
        pmcsdk_copy_scope(&page->copier, call->scope);
        for (uint32_t i = 0; i < call->part_count; i++)
            pmcsdk_copy_scope(&page->copier, call->parts[i].scope);
        for (uint32_t i = 0; i < call->stack_count; i++) {
            pmcsdk_copy_stack(&page->copier, call->stacks[i].stack);
            pmcsdk_copy_stack(&page->copier, call->stacks[i].waiter_1 - 1);
        }
    }
    for (const struct activity *activity; (activity = next_activity(epoch, &now)) != NULL;)
        for (uint32_t i = 0; i < activity->depth; i++)
            pmcsdk_copy_location(&page->copier, activity->locations[i]);
    for (uint32_t i = 0; i < epoch->warnings.count; i++)
        pmcsdk_epoch_warn(page->copier.to, "%s", KEY_AT(epoch->warnings, char, i));
    if (epoch->lacks_data)
        pmcsdk_epoch_warn(page->copier.to, "%s", LACKS_DATA_WARNING);
}

static void write_process_name(const struct log_page *page)
{
    struct epoch *defined = page->copier.to;
    const char *name = pmcsdk_epoch_kept_text(defined, page->copier.from->process_name);

    if (name == NULL || name == defined->process_name)
        return;
    defined->process_name = name;
    PAGE_WRITE(page, LOG_PROCESS_NAME, .text = name);
}

static void write_slow_rules(const struct log_page *page)
{
    const struct epoch *epoch = page->copier.from;
    struct epoch *defined = page->copier.to;

    for (uint32_t i = 0; i < epoch->slow_names.count; i++) {
        const struct slow_name *rule = slow_name_at(epoch, i);
        const char *name = slow_text_at(epoch, i);
        const struct slow_name *known =
            pmcsdk_epoch_slow_name(defined, pmcsdk_epoch_text(defined, name));

        if (known == NULL || known->was_seen < rule->was_seen)
            PAGE_WRITE(page, LOG_SLOW_RULE,
                       .slow_rule = {name, rule->threshold_ns, rule->was_seen});
        pmcsdk_epoch_slow_rule(defined, name, rule->threshold_ns, rule->was_seen);
    }
}

static void write_name(struct log_page *page, uint32_t location, const struct place_name *name)
{
    for (const struct source_frame *frame = name->innermost; frame != NULL; frame = frame->caller) {
        const uint64_t function_1 = frame->name != NULL ? 1 + page_text(page, frame->name) : 0;
        const uint64_t file_1 = frame->file != NULL ? 1 + page_text(page, frame->file) : 0;

        ADD_ROW(page->rows[0], struct log_frame, function_1, file_1, frame->line);
        ADD_ROW(page->rows[1], uint64_t,
                frame->home != NULL ? 1 + page_text(page, frame->home) : 0);
    }
    PAGE_WRITE(page, LOG_NAME,
               .name = {location, name->function_start, name->is_final,
                        TAKE_ROWS(page->rows[0], struct log_frame),
                        TAKE_ROWS(page->rows[1], uint64_t)});
}

/* Of the locations that were copied. */
static void write_better_names(struct log_page *page)
{
    const struct table *locations = &page->copier.from->locations;

    for (uint32_t i = 0; i < locations->count && !page_has_failed(page); i++) {
        const struct place_name *name = ROW_AT(*locations, struct place_name, i);
        const uint32_t number = page->copier.locations[i] - 1;
        uint8_t *ranks = (uint8_t *)page->writer->name_ranks.data;

        if (number != NO_INDEX && pmcsdk_name_rank(name) > ranks[number]) {
            ranks[number] = (uint8_t)pmcsdk_name_rank(name);
            write_name(page, number, name);
        }
    }
}

/* ---- The timeline ---- */

/* A log's times never go back, so a sample that missed the last epoch is given the time of that
 * epoch's end. */
static void advance_to(struct epoch_writer *writer, uint64_t unix_ns)
{
    writer->time_ns = max_u64(writer->time_ns, excess(unix_ns, writer->origin_unix_ns));
}

static void write_sample(struct log_page *page, const struct timed_sample *sample)
{
    const struct epoch *defined = page->copier.to;
    const uint32_t stack = pmcsdk_copy_stack(&page->copier, sample->stack);

    if (stack == NO_INDEX) /* its event was one too many, of which the log warns */
        return;
    const uint64_t period = defined->events[stack_at(defined, stack)->event].period;
    const struct stack_totals totals = totals_of_sample(sample);

    PAGE_WRITE(
        page, LOG_SAMPLE,
        .sample = {sample->tid, stack,
                   (sample->by_perf ? LOG_BY_PERF : 0) | (sample->is_truncated ? LOG_TRUNCATED : 0),
                   sample->weight != period ? sample->weight : 0, data_address_of(sample),
                   sample->latency});
    ADD_SUMS(&page->timed[sample->stack], &totals);
}

static void write_timeline(struct log_page *page)
{
    const struct epoch *epoch = page->copier.from;

    for (size_t i = 0; i < timeline_length(epoch); i++) {
        const struct timed_sample *sample = &timeline_of(epoch)[i];

        advance_to(page->writer, min_u64(sample->unix_ns, page->whole.end_unix_ns));
        if (sample->stack == NO_INDEX)
            PAGE_WRITE(page, LOG_MARK,
                       .mark = {sample->tid, text_at(epoch, sample->mark_thread),
                                text_at(epoch, sample->mark_text)});
        else if (sample->weight != 0 /* which a record could not say */ &&
                 !is_of_level(epoch, sample->stack))
            write_sample(page, sample);
    }
}

/* ---- The calls ---- */

/* The logs of a tree are those of its root, so that its levels replace one another. */
static uint64_t identity_of(const struct epoch *epoch, const struct process *whole)
{
    for (uint32_t i = 0; i < epoch->processes.count && epoch->process_name != NULL; i++) {
        const struct process *process = ROW_AT(epoch->processes, struct process, i);

        if (process->count != 0 && (process->identity & MADE_UP) == 0)
            return process->identity;
    }
    return (whole->identity & MADE_UP) == 0 ? whole->identity : 0;
}

static void begin_log(struct epoch_writer *writer, const struct epoch *epoch,
                      const struct process *whole, struct buffer *out)
{
    writer->identity = identity_of(epoch, whole);
    writer->defined = pmcsdk_epoch_new();
    out->failed |= writer->defined == NULL;
    if (writer->defined == NULL)
        return;
    writer->texts = table_in(&writer->defined->arena, 0);
    if (writer->origin_unix_ns == 0)
        writer->origin_unix_ns = whole->start_unix_ns;
    pmcsdk_log_write_header(out);
    LOG_WRITE(out, LOG_PROCESS, writer->time_ns,
              .process = {writer->origin_unix_ns, whole->pid, whole->program,
                          excess(whole->count, 1), writer->identity});
}

static bool open_page(struct log_page *page, const struct epoch *epoch)
{
    page->copier = pmcsdk_copier(page->writer->defined, epoch, &page->scratch);
    page->copier.skips_names = true;
    return !page_has_failed(page);
}

static void close_page(struct log_page *page)
{
    page->out->failed = page_has_failed(page);
    for (size_t i = 0; i < COUNT_OF(page->rows); i++)
        pmcsdk_buffer_free(&page->rows[i]);
    pmcsdk_arena_clear(&page->scratch);
}

void pmcsdk_epoch_write(struct epoch_writer *writer, const struct epoch *epoch, struct buffer *out)
{
    struct log_page page = {.writer = writer, .out = out, .whole = pmcsdk_epoch_whole(epoch)};

    if (writer->defined == NULL)
        begin_log(writer, epoch, &page.whole, out);
    if (writer->defined == NULL)
        return;
    const struct extent known = extent_of(writer->defined);

    page.timed = ARENA_NEW(&page.scratch, struct stack_totals,
                           timeline_length(epoch) != 0 ? epoch->stacks.count : 0);
    if (open_page(&page, epoch))
        copy_rows(&page);
    if (!page_has_failed(&page)) {
        write_process_name(&page);
        define_new_rows(&page, &known);
        write_slow_rules(&page);
        write_better_names(&page);
        pmcsdk_write_epoch_nows(&page);
        write_timeline(&page);
        advance_to(writer, page.whole.end_unix_ns);
        pmcsdk_write_epoch_totals(&page);
    }
    close_page(&page);
}

void pmcsdk_epoch_write_names(struct epoch_writer *writer, const struct epoch *names,
                              struct buffer *out)
{
    struct log_page page = {.writer = writer, .out = out};
    const struct extent known = extent_of(writer->defined);

    if (open_page(&page, names))
        for (uint32_t i = 0; i < names->locations.count; i++)
            pmcsdk_copy_location(&page.copier, i);
    if (!page_has_failed(&page)) {
        define_new_rows(&page, &known);
        write_better_names(&page);
    }
    close_page(&page);
}

void pmcsdk_epoch_writer_close(struct epoch_writer *writer, struct buffer *out)
{
    if (writer->defined != NULL && out != NULL)
        LOG_WRITE(out, LOG_END, writer->time_ns, .text = NULL);
    pmcsdk_epoch_free(writer->defined);
    pmcsdk_buffer_free(&writer->name_ranks);
    for (size_t i = 0; i < COUNT_OF(writer->levels); i++)
        pmcsdk_buffer_free(&writer->levels[i]);
    writer->defined = NULL;
}
