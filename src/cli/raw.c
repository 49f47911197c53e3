#include "src/cli/raw.h"

#include "src/cli/tool.h"
#include "src/export/json_writer.h"

#include <stdio.h>

static void add_number(struct buffer *line, enum log_kind kind, uint64_t value)
{
    const bool is_negative = (kind == LOG_CHANGE || kind == LOG_CHANGES) && value > INT64_MAX;

    pmcsdk_buffer_printf(line,
                         kind == LOG_ADDRESS ? "0x%llx"
                         : is_negative       ? "-%llu"
                                             : "%llu",
                         (unsigned long long)(is_negative ? 0 - value : value));
}

static void add_list(struct buffer *line, const struct log_field *field,
                     const struct log_list *list)
{
    pmcsdk_buffer_text(line, "[");
    for (size_t i = 0; i < list->count * field->width; i++) {
        pmcsdk_buffer_text(line, i == 0 ? "" : i % field->width == 0 ? " " : ":");
        add_number(line, field->kind, ((const uint64_t *)list->rows)[i]);
    }
    pmcsdk_buffer_text(line, "]");
}

/* Other records refer to these by number. */
static bool is_numbered(uint64_t type)
{
    return type >= LOG_EVENT && type <= LOG_STACK && type != LOG_NAME;
}

static void add_record(struct buffer *line, const struct log_record *record,
                       uint64_t counts[LOG_TYPES])
{
    pmcsdk_buffer_printf(line, "%4llu.%09llu ", (unsigned long long)(record->time_ns / NS_PER_S),
                         (unsigned long long)(record->time_ns % NS_PER_S));
    if (record->type >= LOG_TYPES) {
        pmcsdk_buffer_printf(line, "unknown type=%llu", (unsigned long long)record->type);
        return;
    }
    pmcsdk_buffer_text(line, pmcsdk_log_layouts[record->type].name);
    if (is_numbered(record->type))
        pmcsdk_buffer_printf(line, " %llu", (unsigned long long)counts[record->type]++);
    for (const struct log_field *field = pmcsdk_log_layouts[record->type].fields;
         field->name != NULL; field++) {
        const void *value = (const char *)record + field->offset;

        pmcsdk_buffer_printf(line, " %s=", field->name);
        if (field->kind == LOG_STRING)
            pmcsdk_json_text(&(struct json){.out = line}, NULL, *(const char *const *)value);
        else if (field->width != 0)
            add_list(line, field, value);
        else
            add_number(line, field->kind, *(const uint64_t *)value);
    }
}

static struct replay_outcome print_log(struct log_reader *reader)
{
    struct replay_outcome outcome = {.flaw = STEP_FINISHED};
    uint64_t counts[LOG_TYPES] = {0};
    struct buffer line = {0};
    struct log_record record;
    enum log_step step;
    bool is_open = false;

    do {
        step = pmcsdk_log_next(reader, &record);
        line.size = 0;
        if (step == STEP_RECORD) {
            is_open &= record.type != LOG_END;
            add_record(&line, &record, counts);
            step = line.failed ? STEP_NO_MEMORY : step;
        }
        if (step == STEP_RECORD) {
            puts(pmcsdk_buffer_string(&line));
            continue;
        }
        if (step == STEP_HEADER)
            printf("pmclog version %u.%u\n", reader->major, reader->minor);
        __builtin_memset(counts, 0, sizeof counts);
        pmcsdk_replay_note(&outcome, step, is_open, reader);
        is_open = step == STEP_HEADER;
    } while (log_goes_on_after(step) && !ferror(stdout));
    pmcsdk_buffer_free(&line);
    return outcome;
}

bool print_records(struct paths logs)
{
    bool all_good = true;

    for (size_t i = 0; i < logs.count; i++) {
        enum log_health health = LOG_IS_BAD;
        struct log_input input;
        struct error error;

        if (log_input_open(&input, logs.paths[i], NULL, &error)) {
            const struct replay_outcome outcome = print_log(&input.reader);
            health = log_input_close(&input, &outcome, &error);
        }
        (void)fflush(stdout);
        if (health != LOG_IS_SOUND)
            complain("%s", error.text);
        all_good &= health != LOG_IS_BAD;
    }
    return all_good;
}
