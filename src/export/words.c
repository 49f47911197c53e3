#include "src/export/words.h"

#include "src/base/parse_units.h"

#include <stdio.h>
#include <string.h>

void pmcsdk_add_escaped(struct buffer *out, const char *text, enum escape_mode mode)
{
    const size_t most = 4 * strlen(text) + 1;
    char *room = pmcsdk_buffer_extend(out, most);

    if (room != NULL) {
        pmcsdk_utf8_escape(room, most, text, mode);
        out->size -= most - strlen(room);
    }
}

void pmcsdk_add_identifier(struct buffer *out, const char *text, char joint)
{
    static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789";

    for (const size_t start = out->size; *(text += strcspn(text, plain)) != '\0';
         text += strspn(text, plain)) {
        pmcsdk_buffer_add(out, &joint, out->size != start);
        pmcsdk_buffer_add(out, text, strspn(text, plain));
    }
}

/* Skips whole characters for as long as they fit in *columns, and takes their width from it. */
static const char *skip_columns(const char *text, size_t *columns)
{
    uint32_t code_point;

    for (size_t length; *text != '\0' && (length = pmcsdk_utf8_decode(text, &code_point)) != 0 &&
                        pmcsdk_utf8_columns(code_point) <= *columns;
         text += length)
        *columns -= pmcsdk_utf8_columns(code_point);
    return text;
}

size_t pmcsdk_columns_of(const char *text)
{
    size_t left = SIZE_MAX;

    skip_columns(text, &left);
    return SIZE_MAX - left;
}

size_t pmcsdk_add_fitted(struct buffer *out, const char *text, size_t columns)
{
    enum { GAP = 3 };
    const size_t start = out->size;

    pmcsdk_add_escaped(out, text, ESCAPE_CONTROLS);
    pmcsdk_buffer_string(out);
    if (out->failed)
        return 0;
    char *added = out->data + start;
    const size_t width = pmcsdk_columns_of(added);
    if (width <= columns)
        return width;

    /* The tail may begin one column late, so that it never begins inside a wide character. */
    const size_t kept = excess(columns, GAP);
    size_t head = kept / 2, skipped = width - (kept - head) + 1;
    char *head_end = added + (skip_columns(added, &head) - added);
    const char *tail = skip_columns(added, &skipped);
    memmove(head_end + GAP, tail, strlen(tail) + 1);
    memset(head_end, '.', GAP);
    out->size = start + strlen(added);
    return pmcsdk_columns_of(added);
}

void pmcsdk_add_padding(struct buffer *out, size_t used, size_t columns)
{
    pmcsdk_buffer_printf(out, "%*s", (int)excess(columns, used), "");
}

void pmcsdk_add_cell(struct buffer *out, const char *text, size_t columns, size_t width)
{
    pmcsdk_add_padding(out, pmcsdk_add_fitted(out, text, columns), width);
}

void pmcsdk_add_wrapped(struct buffer *out, const char *label, const char *text, size_t columns)
{
    const size_t indent = strlen(label);
    char word[512];

    pmcsdk_buffer_text(out, label);
    for (size_t used = indent; *text != '\0'; text += strspn(text, " ")) {
        const size_t length = min_u64(strcspn(text, " "), sizeof word / 4 - 1);
        char raw[sizeof word / 4] = {0};

        pmcsdk_utf8_escape(word, sizeof word, memcpy(raw, text, length), ESCAPE_CONTROLS);
        if (used > indent && used + 1 + pmcsdk_columns_of(word) > columns) {
            pmcsdk_buffer_printf(out, "\n%*s", (int)indent, "");
            used = indent;
        } else if (used > indent) {
            pmcsdk_buffer_text(out, " ");
            used++;
        }
        used += pmcsdk_add_fitted(out, word, columns - indent);
        text += length;
    }
    pmcsdk_buffer_text(out, "\n");
}

/* Empties every pair of brackets of one kind. An operator's own do not count. */
static void empty_brackets(char *name, char open, char close)
{
    unsigned depth = 0;
    char *to = name;

    for (const char *from = name; *from != '\0'; from++) {
        const size_t operator_length =
            strncmp(from, "operator", 8) == 0 ? 8 + strspn(from + 8, "<=>-") : 0;

        if (operator_length != 0) {
            memmove(to, from, depth == 0 ? operator_length : 0);
            to += depth == 0 ? operator_length : 0;
            from += operator_length - 1;
            continue;
        }
        depth -= *from == close && depth > 0;
        if (depth == 0)
            *to++ = *from;
        depth += *from == open;
    }
    *to = '\0';
}

/* Drops all up to the last separator that is outside any bracket and before the parameters, and has
 * `kept` more of them after it. */
static void drop_front(char *name, const char *separator, unsigned kept)
{
    char *found[3] = {NULL, NULL, NULL};
    unsigned depth = 0;

    for (char *at = name; *at != '\0' && !(depth == 0 && strncmp(at, "operator", 8) == 0); at++) {
        if (depth == 0 && *at == '(' && strstr(at, ")::") == NULL)
            break;
        depth += strchr("(<{[", *at) != NULL;
        depth -= strchr(")>}]", *at) != NULL && depth > 0;
        if (depth == 0 && strncmp(at, separator, strlen(separator)) == 0) {
            memmove(found + 1, found, sizeof found - sizeof *found);
            found[0] = at + strlen(separator);
        }
    }
    if (found[kept] != NULL)
        memmove(name, found[kept], strlen(found[kept]) + 1);
}

size_t pmcsdk_add_function(struct buffer *out, const char *name, size_t columns)
{
    static const char anonymous[] = "(anonymous namespace)::";
    char shorter[4096];

    if (strlen(name) <= columns || strlen(name) >= sizeof shorter)
        return pmcsdk_add_fitted(out, name, columns);
    memcpy(shorter, name, strlen(name) + 1);
    for (char *found; (found = strstr(shorter, anonymous)) != NULL;)
        memmove(found, found + strlen(anonymous), strlen(found + strlen(anonymous)) + 1);
    /* Only a template has its result's type. In Rust, what is in angles comes first, and matters.
     */
    if (strlen(shorter) > columns && shorter[0] != '<' && strstr(shorter, ">(") != NULL &&
        strstr(shorter, " const::") == NULL)
        drop_front(shorter, " ", 0);
    if (strlen(shorter) > columns && shorter[0] != '<')
        empty_brackets(shorter, '<', '>');
    if (strlen(shorter) > columns)
        drop_front(shorter, "::", strstr(shorter, "{lambda") != NULL ? 2 : 1);
    if (strlen(shorter) > columns)
        empty_brackets(shorter, '(', ')');
    return pmcsdk_add_fitted(out, shorter, columns);
}

/* Three significant digits of `value` / `unit`, which is below 1000. */
static struct word scaled_word(uint64_t value, uint64_t unit, const char *suffix)
{
    const double number = (double)value / (double)unit;
    const unsigned scale = number >= 99.95 || unit == 1 ? 1 : number >= 9.995 ? 10 : 100;
    const unsigned digits = (unsigned)(number < 1e7 ? number * scale + 0.5 : 9999999);
    struct word word;

    if (scale == 1)
        (void)snprintf(word.text, sizeof word.text, "%u%s", digits, suffix);
    else
        (void)snprintf(word.text, sizeof word.text, "%u.%0*u%s", digits / scale,
                       scale == 10 ? 1 : 2, digits % scale, suffix);
    return word;
}

static struct word word_in_units(uint64_t value, const struct unit *units, size_t count)
{
    size_t i = 0;

    while (i + 1 < count && (double)value / (double)units[i].size >= 999.5)
        i++;
    return scaled_word(value, units[i].size, units[i].suffix);
}

struct word pmcsdk_duration_word(uint64_t ns)
{
    static const struct unit units[] = {{" ns", 1},
                                        {" us", NS_PER_US},
                                        {" ms", NS_PER_MS},
                                        {" s", NS_PER_S},
                                        {" min", 60 * NS_PER_S},
                                        {" h", 3600 * NS_PER_S},
                                        {" d", 86400 * NS_PER_S}};
    return word_in_units(ns, units, COUNT_OF(units));
}

struct word pmcsdk_tight_duration_word(uint64_t ns)
{
    struct word word = pmcsdk_duration_word(ns);
    char *space = strchrnul(word.text, ' ');

    memmove(space, space + 1, strlen(space));
    return word;
}

struct word pmcsdk_count_word(uint64_t count)
{
    static const struct unit units[] = {
        {"M", 1000000}, {"G", 1000000000}, {"T", UINT64_C(1000000000000)}};
    return count < 10000000 ? scaled_word(count, 1, "")
                            : word_in_units(count, units, COUNT_OF(units));
}

struct word pmcsdk_amount_word(enum value_unit unit, uint64_t amount)
{
    static const struct unit sizes[] = {{" B", 1},
                                        {" KiB", KIB},
                                        {" MiB", MIB},
                                        {" GiB", UINT64_C(1) << 30},
                                        {" TiB", UINT64_C(1) << 40},
                                        {" PiB", UINT64_C(1) << 50}};

    if (unit == UNIT_BYTES)
        return word_in_units(amount, sizes, COUNT_OF(sizes));
    return unit == UNIT_NS ? pmcsdk_duration_word(amount) : pmcsdk_count_word(amount);
}

struct word pmcsdk_real_word(double value)
{
    return scaled_word(value > 0 ? (uint64_t)(value < 1e7 ? value * 1e6 : 1e13) : 0, 1000000, "");
}

struct word pmcsdk_percent_word(uint64_t part, uint64_t whole)
{
    const double share = whole != 0 ? (double)part / (double)whole : 0;
    const unsigned tenths = share < 1e5 ? (unsigned)(1000 * share + 0.5) : 99999999;
    struct word word = {"-"};

    if (whole != 0)
        (void)snprintf(word.text, sizeof word.text, "%u.%u%%", tenths / 10, tenths % 10);
    return word;
}

static unsigned days_in_month(unsigned year, unsigned month)
{
    static const uint8_t days[] = {31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31};
    const bool leap = year % 4 == 0 && (year % 100 != 0 || year % 400 == 0);

    return days[month] + (month == 1 && leap);
}

/* Not gmtime_r(), which reads the environment and takes a lock that fork() does not release. */
struct word pmcsdk_utc_word(uint64_t unix_ns, bool compact)
{
    const unsigned second = (unsigned)(unix_ns / NS_PER_S % 86400);
    unsigned day = (unsigned)(unix_ns / NS_PER_S / 86400), month = 0, year = 1970;
    struct word word;

    for (; day >= days_in_month(year, month); month = (month + 1) % 12) {
        day -= days_in_month(year, month);
        year += month == 11;
    }
    (void)snprintf(word.text, sizeof word.text,
                   compact ? "%04u%02u%02uT%02u%02u%02uZ" : "%04u-%02u-%02u %02u:%02u:%02u",
                   year % 10000, month + 1, day + 1, second / 3600, second / 60 % 60, second % 60);
    return word;
}

struct word pmcsdk_utc_ms_word(uint64_t unix_ns)
{
    struct word word = pmcsdk_utc_word(unix_ns, false);
    const size_t length = strlen(word.text);

    (void)snprintf(word.text + length, sizeof word.text - length, ".%03u",
                   (unsigned)(unix_ns / NS_PER_MS % 1000));
    return word;
}
