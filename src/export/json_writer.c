#include "src/export/json_writer.h"

#include "src/analysis/lacks.h"
#include "src/base/utf8.h"

/* A byte that is not UTF-8 is written as the text \xNN. */
static void add_string(struct buffer *out, const char *text)
{
    const char *plain = text;

    pmcsdk_buffer_add(out, "\"", 1);
    for (size_t length; *text != '\0'; text += length) {
        uint32_t code_point = (unsigned char)*text;

        length = code_point < 0x80 ? 1 : pmcsdk_utf8_decode(text, &code_point);
        const bool is_quoted = code_point == '"' || code_point == '\\';
        const bool is_hidden = code_point < 0x20 || code_point == '<' ||
                               (code_point >= 0x7f && code_point < 0xa0) ||
                               (code_point >= 0x2028 && code_point <= 0x202e) ||
                               (code_point >= 0x2066 && code_point <= 0x2069);
        if (length != 0 && !is_quoted && !is_hidden)
            continue;
        pmcsdk_buffer_add(out, plain, (size_t)(text - plain));
        if (length == 0)
            pmcsdk_buffer_printf(out, "\\\\x%02x", (unsigned char)*text);
        else
            pmcsdk_buffer_printf(out, is_quoted ? "\\%c" : "\\u%04x", code_point);
        length += length == 0;
        plain = text + length;
    }
    pmcsdk_buffer_add(out, plain, (size_t)(text - plain));
    pmcsdk_buffer_add(out, "\"", 1);
}

static void add_digits(struct buffer *out, uint64_t value, unsigned least)
{
    char digits[20];
    size_t count = 0;

    for (; value != 0 || count < least; value /= 10)
        digits[sizeof digits - ++count] = (char)('0' + value % 10);
    pmcsdk_buffer_add(out, digits + sizeof digits - count, count);
}

void pmcsdk_json_member(struct json *json, const char *key)
{
    const bool is_lined = json->depth != 0 && json->depth <= json->lined_depth;

    if (json->has_member)
        pmcsdk_buffer_text(json->out, is_lined || json->lined_depth == 0 ? "," : ", ");
    if (is_lined)
        pmcsdk_buffer_printf(json->out, "\n%*s", 2 * (int)json->depth, "");
    if (key != NULL) {
        add_string(json->out, key);
        pmcsdk_buffer_text(json->out, json->lined_depth == 0 ? ":" : ": ");
    }
    json->has_member = true;
}

void pmcsdk_json_raw(struct json *json, const char *key, const char *value)
{
    pmcsdk_json_member(json, key);
    pmcsdk_buffer_text(json->out, value);
}

void pmcsdk_json_begin(struct json *json, const char *key, const char *bracket)
{
    pmcsdk_json_raw(json, key, bracket);
    json->has_member = false;
    json->depth++;
}

void pmcsdk_json_end(struct json *json, const char *bracket)
{
    if (--json->depth < json->lined_depth && json->has_member)
        pmcsdk_buffer_printf(json->out, "\n%*s", 2 * (int)json->depth, "");
    pmcsdk_buffer_text(json->out, bracket);
    json->has_member = true;
}

void pmcsdk_json_number(struct json *json, const char *key, uint64_t value)
{
    pmcsdk_json_member(json, key);
    add_digits(json->out, value, 1);
}

void pmcsdk_json_number_if(struct json *json, const char *key, bool measured, uint64_t value)
{
    if (measured)
        pmcsdk_json_number(json, key, value);
    else
        pmcsdk_json_raw(json, key, "null");
}

void pmcsdk_json_flag(struct json *json, const char *key, bool value)
{
    pmcsdk_json_raw(json, key, value ? "true" : "false");
}

static void add_fixed(struct buffer *out, uint64_t value, unsigned decimals)
{
    uint64_t one = 1;

    for (; decimals > 0 && value % 10 == 0; decimals--)
        value /= 10;
    for (unsigned i = 0; i < decimals; i++)
        one *= 10;
    add_digits(out, value / one, 1);
    if (decimals > 0) {
        pmcsdk_buffer_add(out, ".", 1);
        add_digits(out, value % one, decimals);
    }
}

void pmcsdk_json_real(struct json *json, const char *key, double value)
{
    const double size = value < 0 ? -value : value;

    if (!(size < 0x1p63)) {
        pmcsdk_json_raw(json, key, "null");
        return;
    }
    pmcsdk_json_raw(json, key, value <= -5e-7 ? "-" : "");
    if (size < 1e12)
        add_fixed(json->out, (uint64_t)(size * 1e6 + 0.5), 6);
    else
        add_digits(json->out, (uint64_t)size, 1);
}

void pmcsdk_json_text(struct json *json, const char *key, const char *value)
{
    pmcsdk_json_member(json, key);
    if (value != NULL)
        add_string(json->out, value);
    else
        pmcsdk_buffer_text(json->out, "null");
}

void pmcsdk_json_labels(struct json *json, const char *key, struct label_set labels)
{
    pmcsdk_json_begin(json, key, "{");
    for (uint32_t i = 0; i < labels.count; i++)
        pmcsdk_json_text(json, labels.labels[i].key, labels.labels[i].value);
    pmcsdk_json_end(json, "}");
}

void pmcsdk_json_open_calls(struct json *json, const char *key,
                            const struct profile_activity *activity)
{
    pmcsdk_json_begin(json, key, "[");
    for (const struct open_call *call = activity->calls;
         call < activity->calls + activity->call_count; call++) {
        pmcsdk_json_begin(json, NULL, "{");
        pmcsdk_json_text(json, "name", call->name);
        pmcsdk_json_number_if(json, "open_ns", call->open_ns != OPEN_TIME_UNKNOWN, call->open_ns);
        pmcsdk_json_end(json, "}");
    }
    pmcsdk_json_end(json, "]");
}

void pmcsdk_json_call_facts(struct json *json, const struct slow_call *call)
{
    pmcsdk_json_number(json, "total_ns", call->total_ns);
    pmcsdk_json_number(json, "cpu_ns", call->cpu_ns);
    pmcsdk_json_text(json, "program", call->program);
    pmcsdk_json_text(json, "process", call->process);
    pmcsdk_json_number(json, "pid", call->pid);
    pmcsdk_json_text(json, "thread", call->thread);
    pmcsdk_json_number(json, "tid", call->tid);
    pmcsdk_json_flag(json, "suspended", call->was_suspended);
    pmcsdk_json_flag(json, "lacks_scopes", call->lacks_parts);
    pmcsdk_json_flag(json, "lacks_stacks", call->lacks_samples);
}

void pmcsdk_json_lacks(struct json *json, const struct profile *profile, struct arena *scratch)
{
    struct lack lacks[MAX_LACKS];
    const size_t count = pmcsdk_find_lacks(profile, scratch, lacks);

    pmcsdk_json_begin(json, "missing", "[");
    for (const struct lack *lack = lacks; lack < lacks + count; lack++) {
        pmcsdk_json_begin(json, NULL, "{");
        pmcsdk_json_text(json, "module", profile->modules[lack->module].file.path);
        pmcsdk_json_text(json, "lacks", lack->is_of_names ? "names" : "lines");
        pmcsdk_json_number(json, "sampled", lack->weight);
        pmcsdk_json_text(json, "cause", lack->cause);
        pmcsdk_json_text(json, "remedy", lack->remedy);
        pmcsdk_json_end(json, "}");
    }
    pmcsdk_json_end(json, "]");
}

void pmcsdk_json_processes(struct json *json, const struct profile *profile)
{
    pmcsdk_json_begin(json, "by_process", "[");
    for (uint32_t i = 0; i < profile->process_name_count; i++) {
        pmcsdk_json_begin(json, NULL, "{");
        pmcsdk_json_text(json, "name", profile->processes[i].name);
        pmcsdk_json_number(json, "threads", profile->processes[i].threads);
        pmcsdk_json_number(json, "cpu_ns", profile->processes[i].cpu_ns);
        pmcsdk_json_end(json, "}");
    }
    pmcsdk_json_end(json, "]");
}
