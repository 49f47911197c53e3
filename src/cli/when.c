#include "src/cli/when.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <time.h>

/* Seconds from here on, in 2001, are a date and not a length of time. */
#define EARLIEST_DATE_NS (NS_PER_S * NS_PER_S)

static const char *skip_spaces(const char *text)
{
    return text + strspn(text, " \t\r\n");
}

/* Digits with at most one point, which strtold() alone would not insist on. */
static bool take_decimal(const char **text, long double *value)
{
    const size_t length = strspn(*text, "0123456789.");
    char *end = NULL;

    *value = strtold(*text, &end);
    if (length == 0 || end != *text + length)
        return false;
    *text = skip_spaces(end);
    return true;
}

/* Nanoseconds; 0 if the letters are no unit. */
static uint64_t take_unit(const char **text)
{
    static const struct {
        const char *name;
        uint64_t ns;
    } units[] = {{"ns", 1},
                 {"us", NS_PER_US},
                 {"ms", NS_PER_MS},
                 {"s", NS_PER_S},
                 {"sec", NS_PER_S},
                 {"m", 60 * NS_PER_S},
                 {"min", 60 * NS_PER_S},
                 {"h", 3600 * NS_PER_S},
                 {"d", 86400 * NS_PER_S}};
    const char *name = *text;

    while (isalpha((unsigned char)**text))
        ++*text;
    const size_t length = (size_t)(*text - name);
    *text = skip_spaces(*text);
    for (size_t i = 0; i < COUNT_OF(units); i++)
        if (strlen(units[i].name) == length && strncasecmp(units[i].name, name, length) == 0)
            return units[i].ns;
    return 0;
}

static bool parse_length(const char *text, uint64_t *ns)
{
    long double sum = 0, number;

    for (bool is_first = true; is_first || *text != '\0'; is_first = false) {
        if (!take_decimal(&text, &number))
            return false;
        const uint64_t unit = is_first && *text == '\0' ? NS_PER_S : take_unit(&text);
        if (unit == 0)
            return false;
        sum += number * unit;
    }
    *ns = sum < 0x1p63L ? (uint64_t)(sum + 0.5L) : 0;
    return sum < 0x1p63L;
}

/* Z, UTC, +01, +0100 or +01:00. Returns what follows, or NULL. musl's strptime() has no %z. */
static const char *take_zone(const char *text, long *seconds)
{
    const size_t word = strncasecmp(text, "UTC", 3) == 0 ? 3 : *text == 'Z';
    struct tm offset = {0};

    if (word != 0 || *text == '\0')
        return text + word;
    const char *rest = *text == '+' || *text == '-' ? strptime(text + 1, "%H", &offset) : NULL;
    if (rest != NULL && isdigit((unsigned char)rest[*rest == ':']))
        rest = strptime(rest + (*rest == ':'), "%M", &offset);
    *seconds = (*text == '-' ? -60L : 60L) * (60 * offset.tm_hour + offset.tm_min);
    return rest;
}

static bool parse_date(const char *text, uint64_t *ns)
{
    static const char *const forms[] = {"%Y-%m-%dT%H:%M:%S", "%Y-%m-%d %H:%M:%S", "%Y%m%dT%H%M%S",
                                        "%Y-%m-%dT%H:%M",    "%Y-%m-%d %H:%M",    "%Y-%m-%d"};
    struct tm time = {0};
    long zone_seconds = 0;
    const char *rest = NULL;
    long double fraction = 0;

    for (size_t i = 0; i < COUNT_OF(forms) && rest == NULL; i++) {
        time = (struct tm){0};
        rest = strptime(text, forms[i], &time);
    }
    if (rest == NULL || (*rest == '.' && !take_decimal(&rest, &fraction)))
        return false;
    rest = take_zone(skip_spaces(rest), &zone_seconds);

    const int day = time.tm_mday;
    const int64_t seconds = (int64_t)timegm(&time) - zone_seconds;
    *ns = (uint64_t)seconds * NS_PER_S + (uint64_t)(fraction * NS_PER_S + 0.5L);
    return rest != NULL && *skip_spaces(rest) == '\0' && time.tm_mday == day && seconds > 0 &&
           seconds < INT64_MAX / (int64_t)NS_PER_S;
}

bool parse_when(const char *text, struct when *when)
{
    text = skip_spaces(text);
    when->origin = WHEN_ABSOLUTE;
    if (parse_date(text, &when->ns))
        return true;
    if (!parse_length(text + (*text == '-' || *text == '+' || *text == '@'), &when->ns))
        return false;
    if (*text != '@' && when->ns < EARLIEST_DATE_NS)
        when->origin = *text == '-' ? WHEN_BEFORE_END : WHEN_AFTER_START;
    return *text != '-' || when->origin == WHEN_BEFORE_END;
}
