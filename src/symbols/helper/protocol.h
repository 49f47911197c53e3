/* What the library and its helper program say to each other. They are built together, so there are
 * no versions, and numbers are in the CPU's own order.
 *
 * The question is an array of sorted uint64_t addresses in one ELF file. The helper answers those
 * that it knows, in any order, and then sends END_OF_ANSWERS as an index. */
#pragma once

#include "src/base/util.h"

/* The descriptors that the helper gets. */
enum { HELPER_QUESTION_FD = 3, HELPER_ELF_FD, HELPER_ANSWERS_FD, HELPER_END_OF_FDS };

enum helper_status {
    HELPER_FINISHED = 0,
    HELPER_OUT_OF_MEMORY = 10,
    HELPER_CANNOT_READ_DWARF,
    HELPER_LOST_ITS_HOST,
    HELPER_LACKS_ZSTD,
    HELPER_NOT_LOADED = 127, /* the dynamic loader's, when a library is missing */
};

enum {
    MAX_NAME_BYTES = 16384, /* of a function or a file, with its terminator; longer ones are cut */
    MAX_INLINE_DEPTH = 256, /* frames at one address */
};

#define END_OF_ANSWERS UINT32_MAX

/* Its frames follow, outermost first. */
struct answer_header {
    uint32_t index; /* of the address */
    uint32_t depth;
    uint32_t flags;
};

enum {
    /* The outermost function is also inlined elsewhere, so the name that it has there must beat its
     * symbol. */
    ANSWER_BEATS_SYMBOL = 1,
    ANSWERS_LACK_SPLIT_UNITS = 2, /* at the end */
};

/* The three texts follow, without terminators. An empty one is unknown. */
struct frame_header {
    uint32_t name_bytes, file_bytes, home_bytes;
    uint32_t line;
};
