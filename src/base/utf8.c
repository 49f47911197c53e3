#include "src/base/utf8.h"

#include <stdio.h>
#include <string.h>

struct range {
    uint32_t first, last;
};

static bool in_ranges(uint32_t code_point, const struct range *ranges, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (code_point >= ranges[i].first && code_point <= ranges[i].last)
            return true;
    return false;
}

size_t pmcsdk_utf8_decode(const char *text, uint32_t *code_point)
{
    static const uint32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};
    const unsigned char *bytes = (const unsigned char *)text;

    *code_point = bytes[0];
    if (bytes[0] < 0x80)
        return 1;
    if (bytes[0] < 0xc0 || bytes[0] > 0xf4)
        return 0;

    const size_t length = bytes[0] >= 0xf0 ? 4 : bytes[0] >= 0xe0 ? 3 : 2;
    uint32_t value = bytes[0] & (0x7fU >> length);
    for (size_t i = 1; i < length; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
        value = value << 6 | (bytes[i] & 0x3fU);
    }
    const bool surrogate = value >= 0xd800 && value <= 0xdfff;
    *code_point = value;
    return value < smallest[length] || value > 0x10ffff || surrogate ? 0 : length;
}

static bool is_control(uint32_t code_point)
{
    static const struct range controls[] = {
        {0, 0x1f}, {0x7f, 0x9f}, {0x2028, 0x202e}, {0x2066, 0x2069}};
    return in_ranges(code_point, controls, COUNT_OF(controls));
}

void pmcsdk_utf8_escape(char *out, size_t size, const char *text, enum escape_mode mode)
{
    size_t used = 0;

    while (*text != '\0') {
        uint32_t code_point;
        const size_t length = pmcsdk_utf8_decode(text, &code_point);
        const bool escape = length == 0 || (mode == ESCAPE_CONTROLS && is_control(code_point));
        const size_t needed = escape ? 4 : length;

        if (used + needed >= size)
            break;
        if (escape)
            (void)snprintf(out + used, needed + 1, "\\x%02x", (unsigned char)*text);
        else
            memcpy(out + used, text, length);
        used += needed;
        text += escape ? 1 : length;
    }
    out[used] = '\0';
}

unsigned pmcsdk_utf8_columns(uint32_t code_point)
{
    static const struct range combining[] = {{0x300, 0x36f}, {0x200b, 0x200f}, {0xfe00, 0xfe0f}};
    static const struct range wide[] = {{0x1100, 0x115f},   {0x2e80, 0xa4cf},  {0xac00, 0xd7a3},
                                        {0xf900, 0xfaff},   {0xfe30, 0xfe6f},  {0xff00, 0xff60},
                                        {0x1f300, 0x1faff}, {0x20000, 0x3fffd}};

    if (in_ranges(code_point, combining, COUNT_OF(combining)))
        return 0;
    return in_ranges(code_point, wide, COUNT_OF(wide)) ? 2 : 1;
}
