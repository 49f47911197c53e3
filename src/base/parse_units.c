#include "src/base/parse_units.h"

#include "src/base/ascii.h"

#include <string.h>

/* Not strtod(), whose point depends on the host's locale. */
bool pmcsdk_parse_amount(const char *text, const struct unit *units, size_t count, uint64_t *amount)
{
    uint64_t digits = 0, divisor = 1;
    size_t length = 0;

    text += *text == '+';
    for (bool after_point = false; (*text >= '0' && *text <= '9') || (*text == '.' && !after_point);
         text++) {
        if (*text == '.') {
            after_point = true;
            continue;
        }
        digits = digits * 10 + (uint64_t)(*text - '0');
        divisor *= after_point ? 10 : 1;
        if (++length > 18)
            return false;
    }
    text += strspn(text, " ");
    for (size_t i = 0; i < count && length > 0; i++) {
        /* "1.000" is a thousand to some and one to others. */
        if (pmcsdk_same_word(text, units[i].suffix) && (divisor == 1 || units[i].size > 1) &&
            !__builtin_mul_overflow(digits, units[i].size, amount)) {
            *amount /= divisor;
            return true;
        }
    }
    return false;
}

bool pmcsdk_parse_size(const char *text, uint64_t *bytes)
{
    static const struct unit units[] = {
        {"", 1},           {"B", 1},           {"K", KIB},          {"KB", KIB},       {"KiB", KIB},
        {"Ki", KIB},       {"M", MIB},         {"MB", MIB},         {"MiB", MIB},      {"Mi", MIB},
        {"G", 1024 * MIB}, {"GB", 1024 * MIB}, {"GiB", 1024 * MIB}, {"Gi", 1024 * MIB}};

    return pmcsdk_parse_amount(text, units, COUNT_OF(units), bytes);
}

bool pmcsdk_parse_count(const char *text, uint64_t most, uint64_t *count)
{
    static const struct unit bare = {"", 1};
    return pmcsdk_parse_amount(text, &bare, 1, count) && *count <= most;
}

bool pmcsdk_parse_duration(const char *text, uint64_t *ns)
{
    static const struct unit units[] = {
        {"ns", 1},           {"us", NS_PER_US},    {"µs", NS_PER_US},      {"μs", NS_PER_US},
        {"usec", NS_PER_US}, {"ms", NS_PER_MS},    {"msec", NS_PER_MS},    {"s", NS_PER_S},
        {"sec", NS_PER_S},   {"m", 60 * NS_PER_S}, {"min", 60 * NS_PER_S}, {"h", 3600 * NS_PER_S}};

    return pmcsdk_parse_amount(text, units, COUNT_OF(units), ns);
}
