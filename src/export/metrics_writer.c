#include "src/export/metrics_writer.h"

#include <string.h>

void pmcsdk_metrics_amount(struct buffer *out, enum value_unit unit, uint64_t amount)
{
    if (unit != UNIT_NS) {
        pmcsdk_buffer_printf(out, "%llu", (unsigned long long)amount);
        return;
    }
    pmcsdk_buffer_printf(out, "%llu.%09llu", (unsigned long long)(amount / NS_PER_S),
                         (unsigned long long)(amount % NS_PER_S));
    while (!out->failed && out->data[out->size - 1] == '0')
        out->size--;
    out->size -= !out->failed && out->data[out->size - 1] == '.';
}

void pmcsdk_metrics_family(struct metrics_writer *writer, const char *name, const char *type,
                           enum value_unit unit, const char *help)
{
    writer->name = name;
    writer->type = type;
    writer->unit = unit;
    writer->help = help;
}

void pmcsdk_metrics_begin_series(struct metrics_writer *writer, const char *suffix)
{
    const bool drops_total = writer->dialect == OPENMETRICS && strcmp(writer->type, "counter") == 0;
    const int length = (int)(strlen(writer->name) - (drops_total ? strlen("_total") : 0));

    if (writer->help != NULL)
        pmcsdk_buffer_printf(writer->out, "# HELP pmcsdk_%.*s %s\n# TYPE pmcsdk_%.*s %s\n", length,
                             writer->name, writer->help, length, writer->name, writer->type);
    writer->help = NULL;
    writer->series_start = writer->out->size;
    writer->has_labels = writer->may_fall = false;
    pmcsdk_buffer_printf(writer->out, "pmcsdk_%s%s", writer->name, suffix);
}

void pmcsdk_metrics_label(struct metrics_writer *writer, const char *key, const char *value)
{
    pmcsdk_buffer_printf(writer->out, "%c%s=\"", writer->has_labels ? ',' : '{', key);
    for (; *value != '\0'; value++) {
        pmcsdk_buffer_add(writer->out, "\\", *value == '"' || *value == '\\');
        pmcsdk_buffer_add(writer->out, value, 1);
    }
    pmcsdk_buffer_text(writer->out, "\"");
    writer->has_labels = true;
}

static uint64_t highest_so_far(const struct metrics_writer *writer, uint64_t value)
{
    const uint64_t series = hash_bytes(writer->out->data + writer->series_start,
                                       writer->out->size - writer->series_start);
    struct table_entry *entry =
        pmcsdk_table_intern(&writer->history->highest, &series, sizeof series);
    uint64_t *highest = entry != NULL ? entry_value(entry) : &value;

    return *highest = writer->may_fall ? value : max_u64(*highest, value);
}

void pmcsdk_metrics_end_series(struct metrics_writer *writer, enum value_unit unit, uint64_t value)
{
    if (strcmp(writer->type, "gauge") != 0 && !writer->out->failed)
        value = highest_so_far(writer, value);
    pmcsdk_buffer_text(writer->out, writer->has_labels ? "} " : " ");
    pmcsdk_metrics_amount(writer->out, unit, value);
    pmcsdk_buffer_text(writer->out, "\n");
}

void pmcsdk_metrics_single(struct metrics_writer *writer, const char *name, const char *type,
                           enum value_unit unit, const char *help, uint64_t value)
{
    pmcsdk_metrics_family(writer, name, type, unit, help);
    pmcsdk_metrics_begin_series(writer, "");
    pmcsdk_metrics_end_series(writer, unit, value);
}

void pmcsdk_metrics_exemplar(struct metrics_writer *writer, const char *key, const char *value,
                             uint64_t ns, uint64_t unix_ns)
{
    if (writer->out->failed)
        return;
    writer->out->size--; /* the end of the line */
    writer->has_labels = false;
    pmcsdk_buffer_text(writer->out, " # ");
    pmcsdk_metrics_label(writer, key, value);
    pmcsdk_buffer_text(writer->out, "} ");
    pmcsdk_metrics_amount(writer->out, UNIT_NS, ns);
    pmcsdk_buffer_text(writer->out, " ");
    pmcsdk_metrics_amount(writer->out, UNIT_NS, unix_ns / NS_PER_MS * NS_PER_MS);
    pmcsdk_buffer_text(writer->out, "\n");
}
