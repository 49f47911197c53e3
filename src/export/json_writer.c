#include "src/export/json_writer.h"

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

static void begin_member(struct json *json, const char *key)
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
    begin_member(json, key);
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
    begin_member(json, key);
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
    begin_member(json, key);
    if (value != NULL)
        add_string(json->out, value);
    else
        pmcsdk_buffer_text(json->out, "null");
}
