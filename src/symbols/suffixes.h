/* What compilers add to a function's name: mangling, and suffixes for its pieces and copies. */
#pragma once

#include "src/base/util.h"

#include <string.h>

/* Of a function that shares its code with others, which the linker or the compiler found equal. */
#define FOLDED_NOTE " [folded with others]"

/* By C++ or Rust. */
static inline bool is_mangled(const char *name)
{
    return name != NULL && name[0] == '_' && (name[1] == 'Z' || name[1] == 'R');
}

static inline bool is_suffix(const char *word, size_t length)
{
    static const char *const words[] = {"cold", "warm",        "part",       "isra",   "constprop",
                                        "llvm", "lto_priv",    "localalias", "__part", "__uniq",
                                        "eh",   "specialized", "argprom",    "argelim"};

    for (size_t i = 0; i < COUNT_OF(words); i++)
        if (strlen(words[i]) == length && memcmp(word, words[i], length) == 0)
            return true;
    return length != 0 && strspn(word, "0123456789") >= length;
}

/* The length without those and without a version, so that all are added up as one. */
static inline size_t length_without_suffixes(const char *name)
{
    size_t length = name[0] != '\0' ? 1 + strcspn(name + 1, "@") : 0;

    for (const char *dot; length > 1 && (dot = memrchr(name + 1, '.', length - 1)) != NULL &&
                          is_suffix(dot + 1, (size_t)(name + length - dot - 1));)
        length = (size_t)(dot - name);
    return length;
}
