#include "src/base/ascii.h"

#include <stdint.h>
#include <string.h>

bool pmcsdk_same_start(const char *a, const char *b, size_t bytes)
{
    for (; bytes != 0 && ascii_lower(*a) == ascii_lower(*b); a++, b++, bytes--)
        if (*a == '\0')
            return true;
    return bytes == 0;
}

bool pmcsdk_same_word(const char *a, const char *b)
{
    return pmcsdk_same_start(a, b, SIZE_MAX);
}

bool pmcsdk_starts_with_word(const char *text, const char *word)
{
    return pmcsdk_same_start(text, word, strlen(word));
}

const char *pmcsdk_find_word(const char *text, const char *word)
{
    for (; *text != '\0'; text++)
        if (pmcsdk_starts_with_word(text, word))
            return text;
    return NULL;
}
