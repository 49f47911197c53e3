/* pprof's profile.proto, gzipped. */
#include "src/analysis/heap_summary.h"
#include "src/analysis/summary.h"
#include "src/base/table.h"
#include "src/export/formats.h"
#include "src/export/pprof_keys.h"
#include "src/export/protobuf.h"
#include "src/export/words.h"

#include "src/kern_iface/zlib_calls.h"

#include <limits.h>
#include <string.h>

/* Field numbers. */
enum {
    PROFILE_SAMPLE_TYPE = 1,
    PROFILE_SAMPLE,
    PROFILE_MAPPING,
    PROFILE_LOCATION,
    PROFILE_FUNCTION,
    PROFILE_STRING,
    PROFILE_TIME = 9,
    PROFILE_DURATION,
    PROFILE_PERIOD_TYPE,
    PROFILE_PERIOD,
    PROFILE_COMMENT,
    PROFILE_DEFAULT_TYPE
};
enum { TYPE_NAME = 1, TYPE_UNIT };
enum { SAMPLE_LOCATIONS = 1, SAMPLE_VALUES, SAMPLE_LABEL };
enum { LABEL_KEY = 1, LABEL_TEXT };
enum {
    MAPPING_ID = 1,
    MAPPING_START,
    MAPPING_LIMIT,
    MAPPING_OFFSET,
    MAPPING_FILE,
    MAPPING_BUILD_ID,
    MAPPING_HAS_FUNCTIONS,
    MAPPING_HAS_FILES,
    MAPPING_HAS_LINES,
    MAPPING_HAS_INLINES
};
enum { LOCATION_ID = 1, LOCATION_MAPPING, LOCATION_ADDRESS, LOCATION_LINE };
enum { LINE_FUNCTION = 1, LINE_NUMBER };
enum { FUNCTION_ID = 1, FUNCTION_NAME, FUNCTION_SYSTEM_NAME, FUNCTION_FILE };

/* One value of each sample. */
struct column {
    uint32_t event; /* or NO_INDEX for zeros */
    enum { OF_WEIGHT, OF_SAMPLES, OF_OBJECTS } what;
    uint32_t name;
    enum value_unit unit;
};

struct encoder {
    const struct profile *profile;
    uint32_t main_event;   /* which gives the default column */
    uint32_t period_event; /* and the period, and the column "samples" */
    bool counts_waits;     /* the period is Go's for its mutex profile */
    struct column columns[1 + 2 * MAX_PROFILE_EVENTS + 4];
    size_t column_count;
    struct table strings;
    struct pprof_keys keys;
    struct table functions; /* in pprof a function has one file, so these are pairs */
    struct buffer top, message, part, text;
};

/* Numbers the string in encoder->text, and empties that. */
static uint32_t take_string(struct encoder *encoder)
{
    struct buffer *text = &encoder->text;
    const char *string = pmcsdk_buffer_string(text);
    const struct table_entry *entry =
        pmcsdk_table_intern(&encoder->strings, string, strlen(string));

    encoder->top.failed |= text->failed;
    text->size = 0;
    return entry != NULL ? entry->index : 0;
}

/* pprof prints these on a terminal as they are, and Pyroscope refuses invalid UTF-8. */
static uint32_t string_id(struct encoder *encoder, const char *string)
{
    pmcsdk_add_escaped(&encoder->text, string != NULL ? string : "", ESCAPE_CONTROLS);
    return take_string(encoder);
}

static void put_type(struct encoder *encoder, unsigned field, uint32_t name, enum value_unit unit)
{
    put_number(&encoder->message, TYPE_NAME, name);
    put_number(&encoder->message, TYPE_UNIT,
               string_id(encoder, unit == UNIT_NS ? "nanoseconds" : unit_name(unit)));
    put_inner(&encoder->top, field, &encoder->message);
}

/* Pyroscope takes only letters, digits and '_' in a type. */
static uint32_t event_id(struct encoder *encoder, uint32_t event)
{
    pmcsdk_add_identifier(&encoder->text, encoder->profile->events[event].name, '_');
    return take_string(encoder);
}

static void add_column(struct encoder *encoder, struct column column)
{
    encoder->columns[encoder->column_count++] = column;
}

/* Go's four, in its order, and then the peak. */
static void add_heap_columns(struct encoder *encoder, bool with_peak)
{
    static const struct {
        enum measure measure;
        const char *objects, *space;
    } views[] = {{MEASURES_ALLOCATED_BYTES, "alloc_objects", "alloc_space"},
                 {MEASURES_LIVE_BYTES, "inuse_objects", "inuse_space"},
                 {MEASURES_PEAK_BYTES, "peak_objects", "peak_space"}};

    for (size_t i = 0; i < COUNT_OF(views); i++) {
        const uint32_t event = pmcsdk_event_measuring(encoder->profile, views[i].measure);

        if (views[i].measure == MEASURES_PEAK_BYTES && (!with_peak || event == NO_INDEX))
            continue;
        add_column(encoder, (struct column){event, OF_OBJECTS, string_id(encoder, views[i].objects),
                                            UNIT_COUNT});
        add_column(encoder, (struct column){event, OF_WEIGHT, string_id(encoder, views[i].space),
                                            UNIT_BYTES});
    }
}

static void add_mutex_columns(struct encoder *encoder)
{
    const uint32_t event = encoder->main_event;

    add_column(encoder,
               (struct column){event, OF_OBJECTS, string_id(encoder, "contentions"), UNIT_COUNT});
    add_column(encoder, (struct column){event, OF_WEIGHT, string_id(encoder, "delay"), UNIT_NS});
}

/* The column "samples" and the period are normally those of the first event. But readers know a CPU
 * profile by its period's type, so CPU time takes both from elapsed time, and with `is_for_cpu`
 * from any event. */
static void add_other_columns(struct encoder *encoder, bool is_for_cpu)
{
    const struct profile *profile = encoder->profile;
    const uint32_t cpu = pmcsdk_find_event(profile, is_cpu_time);
    uint32_t first = 0;

    while (first < profile->event_count && is_of_heap(&profile->events[first]))
        first++;
    if (cpu != NO_INDEX && (is_for_cpu || is_elapsed_time(&profile->events[0])))
        encoder->period_event = cpu;
    if (first < profile->event_count || first == 0)
        add_column(encoder, (struct column){encoder->period_event != NO_INDEX ? cpu : first,
                                            OF_SAMPLES, string_id(encoder, "samples"), UNIT_COUNT});
    for (uint32_t i = first; i < profile->event_count; i++)
        if (!is_of_heap(&profile->events[i]))
            add_column(encoder, (struct column){i, OF_WEIGHT, event_id(encoder, i),
                                                profile->events[i].unit});
}

/* NULL if the event is left out. */
static const struct column *weight_column(const struct encoder *encoder, uint32_t event)
{
    for (size_t i = 0; i < encoder->column_count; i++)
        if (encoder->columns[i].event == event && encoder->columns[i].what == OF_WEIGHT)
            return &encoder->columns[i];
    return NULL;
}

static void put_pair(struct encoder *encoder, uint32_t key, uint32_t text)
{
    put_number(&encoder->part, LABEL_KEY, key);
    put_number(&encoder->part, LABEL_TEXT, text);
    put_inner(&encoder->message, SAMPLE_LABEL, &encoder->part);
}

static void put_label(struct encoder *encoder, const char *key, uint32_t text)
{
    if (text != 0)
        put_pair(encoder, string_id(encoder, key), text);
}

static uint32_t scope_path_id(struct encoder *encoder, uint32_t scope)
{
    pmcsdk_scope_path(&encoder->part, encoder->profile, scope);
    const uint32_t id = string_id(encoder, pmcsdk_buffer_string(&encoder->part));
    encoder->part.size = 0;
    return id;
}

static void put_labels(struct encoder *encoder, const struct profile_stack *stack)
{
    const struct profile *profile = encoder->profile;

    put_label(encoder, "process", string_id(encoder, stack->process));
    put_label(encoder, "thread", string_id(encoder, stack->thread));
    put_label(encoder, "scope", scope_path_id(encoder, stack->scope));
    if (stack->datum != NO_INDEX) {
        const struct profile_datum *datum = &profile->data[stack->datum];

        put_label(encoder, "variable", string_id(encoder, datum->variable));
        put_label(encoder, "mapping",
                  string_id(encoder, profile->modules[datum->module].file.path));
    }
    for (uint32_t i = 0; i < stack->labels.count; i++) {
        const struct label *label = &stack->labels.labels[i];
        const char *name = pmcsdk_pprof_key(&encoder->keys, label->key);
        const uint32_t key = string_id(encoder, name);

        encoder->top.failed |= name == NULL;
        /* pprof takes an empty text for no label at all. */
        put_pair(encoder, key,
                 string_id(encoder, label->value[0] != '\0' ? label->value : "(empty)"));
    }
}

/* The slow part of a stack, or the rest of it. */
static void put_sample(struct encoder *encoder, const struct profile_stack *stack, bool is_slow)
{
    const struct stack_totals *totals = &stack->totals;
    const uint64_t slow_samples = slow_samples_of(totals);
    const uint64_t samples = is_slow ? slow_samples : totals->samples - slow_samples;
    const uint64_t weight =
        is_slow ? slow_weight_of(totals) : totals->weight - slow_weight_of(totals);

    if ((samples == 0 && weight == 0) || weight_column(encoder, stack->event) == NULL)
        return;
    for (uint32_t i = 0; i < stack->depth; i++)
        put_varint(&encoder->part, stack->locations[i] + 1);
    put_inner(&encoder->message, SAMPLE_LOCATIONS, &encoder->part);
    for (size_t i = 0; i < encoder->column_count; i++) {
        const struct column *column = &encoder->columns[i];
        const uint64_t value = column->event != stack->event ? 0
                               : column->what == OF_WEIGHT   ? weight
                               : column->what == OF_SAMPLES  ? samples
                               : is_slow && slow_weight_of(totals) != totals->weight
                                   ? 0
                                   : totals->objects;

        put_varint(&encoder->part, stack->has_shrunk ? 0 - value : value);
    }
    put_inner(&encoder->message, SAMPLE_VALUES, &encoder->part);
    put_labels(encoder, stack);
    if (is_slow)
        put_label(encoder, "slow", string_id(encoder, "true"));
    put_inner(&encoder->top, PROFILE_SAMPLE, &encoder->message);
}

/* Where a mapping says that it lacks functions or lines, pprof looks them up itself. */
static void put_mapping(struct encoder *encoder, uint32_t index)
{
    const struct profile_module *module = &encoder->profile->modules[index];
    const uint64_t slack = module->file.code_start % MIN_PAGE_BYTES,
                   end = module->file.bias + module->file.code_end;
    struct buffer *message = &encoder->message;

    put_number(message, MAPPING_ID, index + 1);
    put_number(message, MAPPING_START, module->file.bias + module->file.code_start - slack);
    put_number(message, MAPPING_LIMIT, end + (0 - end) % MIN_PAGE_BYTES);
    put_number(message, MAPPING_OFFSET, module->file.code_file_offset - slack);
    put_number(message, MAPPING_FILE, string_id(encoder, module->file.path));
    put_number(message, MAPPING_BUILD_ID, string_id(encoder, module->file.build_id));
    put_number(message, MAPPING_HAS_FUNCTIONS, module->all_named || module->has_lines);
    put_number(message, MAPPING_HAS_FILES, module->has_lines);
    put_number(message, MAPPING_HAS_LINES, module->has_lines);
    put_number(message, MAPPING_HAS_INLINES, module->has_lines);
    put_inner(&encoder->top, PROFILE_MAPPING, message);
}

static void put_location(struct encoder *encoder, uint32_t index)
{
    const struct profile_location *location = &encoder->profile->locations[index];

    put_number(&encoder->message, LOCATION_ID, index + 1);
    if (location->module != NO_INDEX) {
        put_number(&encoder->message, LOCATION_MAPPING, location->module + 1);
        put_number(&encoder->message, LOCATION_ADDRESS,
                   encoder->profile->modules[location->module].file.bias + location->address);
    }
    for (uint32_t i = 0; i < location->frame_count; i++) {
        const struct profile_frame *frame = &location->frames[i];
        const uint32_t pair[] = {frame->function, string_id(encoder, frame->file)};
        const struct table_entry *function =
            pmcsdk_table_intern(&encoder->functions, pair, sizeof pair);

        put_number(&encoder->part, LINE_FUNCTION, function != NULL ? function->index + 1 : 0);
        put_number(&encoder->part, LINE_NUMBER, frame->line);
        put_inner(&encoder->message, LOCATION_LINE, &encoder->part);
    }
    put_inner(&encoder->top, PROFILE_LOCATION, &encoder->message);
}

static void put_function(struct encoder *encoder, const struct table_entry *entry)
{
    const uint32_t *pair = entry_key(entry);
    const struct profile_function *function = &encoder->profile->functions[pair[0]];

    put_number(&encoder->message, FUNCTION_ID, entry->index + 1);
    put_number(&encoder->message, FUNCTION_NAME, string_id(encoder, function->name));
    put_number(&encoder->message, FUNCTION_SYSTEM_NAME, string_id(encoder, function->linker_name));
    put_number(&encoder->message, FUNCTION_FILE, pair[1]);
    put_inner(&encoder->top, PROFILE_FUNCTION, &encoder->message);
}

static void put_coverage(struct encoder *encoder, const struct profile_event *event)
{
    struct buffer *text = &encoder->text;

    pmcsdk_buffer_text(text, "pmcsdk: ");
    pmcsdk_add_escaped(text, event->name, ESCAPE_CONTROLS);
    pmcsdk_buffer_printf(text, ": %s", pmcsdk_amount_word(event->unit, event->counts.sampled).text);
    if (is_of_heap(event))
        pmcsdk_buffer_printf(
            text, ", by chance within %s,",
            pmcsdk_amount_word(UNIT_BYTES, pmcsdk_chance_error(event->variance)).text);
    if (event->has_total)
        pmcsdk_buffer_printf(text, " of %s",
                             pmcsdk_amount_word(event->unit, event->counts.total).text);
    pmcsdk_buffer_printf(text, " sampled; %llu dropped, %llu cut short",
                         (unsigned long long)event->counts.dropped,
                         (unsigned long long)event->truncated);
    put_number(&encoder->top, PROFILE_COMMENT, take_string(encoder));
}

static void put_comments(struct encoder *encoder)
{
    const struct profile *profile = encoder->profile;

    for (uint32_t i = 0; i < profile->event_count; i++)
        if (weight_column(encoder, i) != NULL)
            put_coverage(encoder, &profile->events[i]);
    if (profile->filter != NULL) {
        pmcsdk_buffer_text(&encoder->text, "only ");
        put_number(&encoder->top, PROFILE_COMMENT, string_id(encoder, profile->filter));
    }
    for (uint32_t i = 0; i < profile->warning_count; i++)
        put_number(&encoder->top, PROFILE_COMMENT, string_id(encoder, profile->warnings[i]));
}

/* Readers take the number of samples times the period for the whole. A timer fires no faster than
 * the tick, and merged logs may have several periods, so the one that was asked for may not do. */
static uint64_t true_period(const struct profile *profile, uint32_t index)
{
    const struct profile_event *event = &profile->events[index];
    const uint64_t samples = samples_in(&event->counts);
    double weight = 0;

    for (uint32_t i = 0; i < profile->stack_count; i++)
        weight += profile->stacks[i].event == index ? (double)profile->stacks[i].totals.weight : 0;
    const double mean = samples != 0 ? weight / (double)samples : (double)event->period;
    const bool is_as_asked =
        mean >= 0.95 * (double)event->period && mean <= 1.05 * (double)event->period;

    return is_as_asked ? event->period : u64_of(mean);
}

static void put_period(struct encoder *encoder)
{
    const struct column *column = weight_column(encoder, encoder->period_event);

    if (column == NULL || column->event == NO_INDEX)
        return;
    const struct profile_event *event = &encoder->profile->events[column->event];

    if (encoder->counts_waits)
        put_type(encoder, PROFILE_PERIOD_TYPE, encoder->columns[0].name, UNIT_COUNT);
    else
        put_type(encoder, PROFILE_PERIOD_TYPE,
                 is_of_heap(event) ? string_id(encoder, "space") : column->name, event->unit);
    put_number(&encoder->top, PROFILE_PERIOD,
               encoder->counts_waits ? 1
               : is_of_heap(event)   ? event->period
                                     : true_period(encoder->profile, column->event));
    put_number(&encoder->top, PROFILE_DEFAULT_TYPE,
               weight_column(encoder, encoder->main_event)->name);
}

static void put_profile(struct encoder *encoder)
{
    const struct profile *profile = encoder->profile;

    for (size_t i = 0; i < encoder->column_count; i++)
        put_type(encoder, PROFILE_SAMPLE_TYPE, encoder->columns[i].name, encoder->columns[i].unit);
    for (uint32_t i = 0; i < profile->stack_count; i++) {
        put_sample(encoder, &profile->stacks[i], false);
        put_sample(encoder, &profile->stacks[i], true);
    }
    for (uint32_t i = 0; i < profile->module_count; i++)
        put_mapping(encoder, i);
    for (uint32_t i = 0; i < profile->location_count; i++)
        put_location(encoder, i);
    for (uint32_t i = 0; i < encoder->functions.count; i++)
        put_function(encoder, encoder->functions.entries[i]);
    put_number(&encoder->top, PROFILE_TIME, profile->start_unix_ns);
    put_number(&encoder->top, PROFILE_DURATION, profile->duration_ns);
    put_period(encoder);
    put_comments(encoder);
    for (uint32_t i = 0; i < encoder->strings.count; i++)
        put_bytes(&encoder->top, PROFILE_STRING, entry_key(encoder->strings.entries[i]),
                  encoder->strings.entries[i]->key_bytes);
}

static void add_gzipped(struct buffer *out, const struct buffer *plain, struct arena *scratch)
{
    const struct zlib_calls *zlib = pmcsdk_zlib();
    const int memory_level = 8;
    z_stream stream = pmcsdk_zlib_stream(plain->data, plain->size, scratch);

    if (zlib == NULL || plain->failed || plain->size > INT_MAX ||
        zlib->deflateInit2_(&stream, Z_BEST_SPEED, Z_DEFLATED, GZIP_WINDOW_BITS, memory_level,
                            Z_DEFAULT_STRATEGY, ZLIB_VERSION, (int)sizeof stream) != Z_OK) {
        out->failed = true;
        return;
    }
    stream.avail_out = (uInt)zlib->deflateBound(&stream, plain->size);
    stream.next_out = pmcsdk_buffer_extend(out, stream.avail_out);
    if (stream.next_out != NULL && zlib->deflate(&stream, Z_FINISH) == Z_STREAM_END)
        out->size -= stream.avail_out;
    else
        out->failed = true;
}

enum contents { ALL_EVENTS, ALL_BUT_HEAP, AS_GOS_HEAP, AS_GOS_MUTEX };

static void render(const struct profile *profile, enum contents contents, uint32_t main_event,
                   struct arena *scratch, struct buffer *out)
{
    struct encoder encoder = {.profile = profile,
                              .main_event = main_event,
                              .period_event = NO_INDEX,
                              .counts_waits = contents == AS_GOS_MUTEX,
                              .keys = pmcsdk_pprof_name_keys(profile, scratch),
                              .strings = table_in(scratch, 0),
                              .functions = table_in(scratch, 0)};

    string_id(&encoder, "");
    if (contents == AS_GOS_MUTEX)
        add_mutex_columns(&encoder);
    else if (contents != AS_GOS_HEAP)
        add_other_columns(&encoder, contents == ALL_BUT_HEAP);
    if (contents != AS_GOS_MUTEX && pmcsdk_find_event(profile, is_of_heap) != NO_INDEX &&
        (contents != ALL_BUT_HEAP || encoder.column_count == 0))
        add_heap_columns(&encoder, contents != AS_GOS_HEAP);
    if (weight_column(&encoder, main_event) == NULL && encoder.column_count != 0)
        encoder.main_event = encoder.columns[0].event;
    if (encoder.period_event == NO_INDEX)
        encoder.period_event = encoder.main_event;
    put_profile(&encoder);
    add_gzipped(out, &encoder.top, scratch);
    pmcsdk_buffer_free(&encoder.top);
    pmcsdk_buffer_free(&encoder.message);
    pmcsdk_buffer_free(&encoder.part);
    pmcsdk_buffer_free(&encoder.text);
}

void pmcsdk_render_pprof(const struct profile *profile, struct arena *scratch, struct buffer *out)
{
    render(profile, ALL_EVENTS, 0, scratch, out);
}

void pmcsdk_render_pprof_profile(const struct profile *profile, struct arena *scratch,
                                 struct buffer *out)
{
    render(profile, ALL_BUT_HEAP, 0, scratch, out);
}

void pmcsdk_render_pprof_heap(const struct profile *profile, struct arena *scratch,
                              struct buffer *out)
{
    render(profile, AS_GOS_HEAP, pmcsdk_event_measuring(profile, MEASURES_LIVE_BYTES), scratch,
           out);
}

void pmcsdk_render_pprof_allocs(const struct profile *profile, struct arena *scratch,
                                struct buffer *out)
{
    render(profile, AS_GOS_HEAP, pmcsdk_event_measuring(profile, MEASURES_ALLOCATED_BYTES), scratch,
           out);
}

void pmcsdk_render_pprof_mutex(const struct profile *profile, struct arena *scratch,
                               struct buffer *out)
{
    render(profile, AS_GOS_MUTEX, pmcsdk_find_event(profile, is_of_lock_waits), scratch, out);
}
