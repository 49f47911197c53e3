/* zlib. It is loaded at the start and not linked, so that a host which never starts the profiler
 * does not map it. */
#pragma once

#define ZLIB_CONST
#include <zlib.h>

#define ZLIB_FUNCTIONS(X)                                                                          \
    X(crc32_z)                                                                                     \
    X(deflateInit2_) X(deflateBound) X(deflate) X(deflateEnd) X(inflateInit2_) X(inflate)          \
        X(inflateEnd)

enum { GZIP_WINDOW_BITS = MAX_WBITS + 16 };

#define AS_POINTER(name) __typeof__(&(name)) name;
struct zlib_calls {
    ZLIB_FUNCTIONS(AS_POINTER)
};
#undef AS_POINTER

/* NULL if it is not installed. Until it has succeeded this takes the loader's lock, and only one
 * thread may call it; so the start does. */
const struct zlib_calls *pmcsdk_zlib(void);
