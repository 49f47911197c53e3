/* Comparing texts without regard to case. strcasecmp() and its kin follow the host's locale, in
 * which "I" may not be the capital of "i". */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* strncasecmp() == 0. */
bool pmcsdk_same_start(const char *a, const char *b, size_t bytes);

bool pmcsdk_same_word(const char *a, const char *b);
bool pmcsdk_starts_with_word(const char *text, const char *word);

/* strcasestr(), for a word that is not empty. */
const char *pmcsdk_find_word(const char *text, const char *word);

static inline char ascii_lower(char letter)
{
    return (char)(letter >= 'A' && letter <= 'Z' ? letter - 'A' + 'a' : letter);
}
