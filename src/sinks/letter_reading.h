/* Reading a worker's letter, which is untrusted: the worker may have been broken into, and the
 * reader may be root. */
#pragma once

#include "src/sinks/letters.h"

/* An epoch of one process, which the caller frees; NULL if the letter is damaged, or there is no
 * memory. Its times lie between `since_unix_ns` and now. It names no file to be opened that this
 * process has not loaded itself, and gives no name to code in those. */
struct epoch *pmcsdk_letter_read(const struct buffer *letter, uint64_t since_unix_ns,
                                 struct envelope *envelope);
