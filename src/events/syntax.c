#include "src/events/syntax.h"

#include <errno.h>
#include <string.h>

#define SPACES " \t\r\n"
#define ENDS_A_WORD SPACES ",{}?/"

bool pmcsdk_is_made_of(const char *text, const char *letters)
{
    return text[0] != '\0' && text[strspn(text, letters)] == '\0';
}

bool pmcsdk_append(char *text, size_t size, const char *separator, const char *more)
{
    if (text[0] == '\0')
        separator = "";
    if (strlen(text) + strlen(separator) + strlen(more) >= size)
        return false;
    stpcpy(stpcpy(text + strlen(text), separator), more);
    return true;
}

/* ---- Numbers ---- */

static bool parse_digits(const char *text, unsigned base, uint64_t *number)
{
    static const char digits[] = "0123456789abcdef";

    *number = 0;
    for (const char *at = text; *at != '\0'; at++) {
        const char *digit = memchr(digits, ascii_lower(*at), base);

        if (digit == NULL || __builtin_mul_overflow(*number, base, number) ||
            __builtin_add_overflow(*number, (uint64_t)(digit - digits), number))
            return false;
    }
    return text[0] != '\0';
}

bool pmcsdk_parse_hex(const char *text, uint64_t *number)
{
    return parse_digits(pmcsdk_starts_with_word(text, "0x") ? text + 2 : text, 16, number);
}

bool pmcsdk_parse_number(const char *text, uint64_t *number)
{
    return pmcsdk_starts_with_word(text, "0x") ? pmcsdk_parse_hex(text, number)
                                               : parse_digits(text, 10, number);
}

bool pmcsdk_parse_raw_code(const char *text, uint64_t *code)
{
    return ascii_lower(text[0]) == 'r' && pmcsdk_parse_hex(text + 1, code);
}

/* ---- Terms ---- */

static bool copy_trimmed(char *out, size_t size, const char *start, const char *end)
{
    while (start < end && strchr(SPACES, *start) != NULL)
        start++;
    while (start < end && strchr(SPACES, end[-1]) != NULL)
        end--;
    const bool fits = (size_t)(end - start) < size;
    *(char *)mempcpy(out, start, fits ? (size_t)(end - start) : 0) = '\0';
    return fits;
}

bool pmcsdk_next_term(const char **text, char separator, struct term *term)
{
    while (**text != '\0') {
        const char *start = *text, *end = strchrnul(start, separator);
        const char *equals = memchr(start, '=', (size_t)(end - start));

        *text = *end != '\0' ? end + 1 : end;
        term->has_value = equals != NULL;
        if (!copy_trimmed(term->value, sizeof term->value, equals != NULL ? equals + 1 : end,
                          end) ||
            !copy_trimmed(term->key, sizeof term->key, start, equals != NULL ? equals : end))
            stpcpy(term->key, "(too long)");
        if (term->key[0] != '\0' || term->has_value)
            return true;
    }
    return false;
}

bool pmcsdk_append_term(char *text, size_t size, const char *separator, const struct term *term)
{
    return pmcsdk_append(text, size, separator, term->key) &&
           (!term->has_value ||
            (pmcsdk_append(text, size, "", "=") && pmcsdk_append(text, size, "", term->value)));
}

/* ---- Events ---- */

/* Moves `length` bytes of the text to the end of `out`. */
static int take(const char **text, size_t length, char *out, size_t size, struct error *error)
{
    const size_t used = strlen(out);

    if (used + length >= size)
        return pmcsdk_fail(error, EINVAL, "'%.24s...' is too long, at over %zu bytes", *text,
                           size - 1);
    *(char *)mempcpy(out + used, *text, length) = '\0';
    *text += length;
    return 0;
}

static size_t name_length(const char *text)
{
    size_t length = strcspn(text, ENDS_A_WORD ":");

    if (strncmp(text + length, "::", 2) == 0)
        return length + 2 + strcspn(text + length + 2, ENDS_A_WORD ":");
    if (!pmcsdk_starts_with_word(text, "mem:"))
        return length;
    length += 1 + strcspn(text + length + 1, ENDS_A_WORD ":");
    if (text[length] == '/' && text[length + 1] >= '0' && text[length + 1] <= '9')
        length += 1 + strcspn(text + length + 1, ENDS_A_WORD ":");
    return length;
}

static int read_terms(const char **text, struct spelling *spelling, struct error *error)
{
    const char *end = strchr(++*text, '/');

    spelling->has_terms = true;
    if (end == NULL)
        return pmcsdk_fail(error, EINVAL,
                           "the terms of '%s' lack their closing '/', as in '%s/%s/'",
                           spelling->name, spelling->name, **text != '\0' ? *text : "period=1000");
    const int result =
        take(text, (size_t)(end - *text), spelling->terms, sizeof spelling->terms, error);
    *text = end + 1;
    return result;
}

int pmcsdk_spelling_read_suffix(const char **text, struct spelling *spelling, struct error *error)
{
    *text += **text == ':';
    const int result = take(text, strcspn(*text, ENDS_A_WORD), spelling->modifiers,
                            sizeof spelling->modifiers, error);

    *text += strspn(*text, SPACES);
    if (**text == '?') {
        spelling->optional = true;
        *text += 1 + strspn(*text + 1, SPACES);
    }
    return result;
}

int pmcsdk_spelling_read(const char **text, struct spelling *spelling, struct error *error)
{
    *spelling = (struct spelling){0};
    *text += strspn(*text, SPACES);
    int result = take(text, name_length(*text), spelling->name, sizeof spelling->name, error);

    if (result == 0 && spelling->name[0] == '\0')
        return pmcsdk_fail(error, EINVAL, "an event's name is missing%s%s%s",
                           **text != '\0' ? " before '" : "", *text, **text != '\0' ? "'" : "");
    if (result == 0 && **text == ':') {
        ++*text;
        result =
            take(text, strcspn(*text, ENDS_A_WORD), spelling->parts, sizeof spelling->parts, error);
    }
    if (result == 0 && **text == '/')
        result = read_terms(text, spelling, error);
    return result == 0 ? pmcsdk_spelling_read_suffix(text, spelling, error) : result;
}
