/* zlib. It is loaded at the start and not linked, so that a host which never starts the profiler
 * does not map it. */
#pragma once

#include "src/base/arena.h"

#define ZLIB_CONST
#include <zlib.h>

#define ZLIB_FILE "libz.so.1"
#define ZLIB_FUNCTIONS(X)                                                                          \
    X(crc32_z) X(deflateInit2_) X(deflateBound) X(deflate) X(inflateInit2_) X(inflate)

enum { GZIP_WINDOW_BITS = MAX_WBITS + 16 };

#define AS_POINTER(name) __typeof__(&(name)) name;
struct zlib_calls {
    ZLIB_FUNCTIONS(AS_POINTER)
};
#undef AS_POINTER

/* NULL if it is not installed. Until it has succeeded this takes the loader's lock, and only one
 * thread may call it; so the start does. */
const struct zlib_calls *pmcsdk_zlib(void);

/* A stream over that input, whose memory is the arena's and not malloc()'s. It needs no ending. */
z_stream pmcsdk_zlib_stream(const void *input, size_t bytes, struct arena *arena);
