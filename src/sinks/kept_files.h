/* The files that this process wrote for its latest windows or incidents. Not thread-safe. */
#pragma once

#include "src/base/buffer.h"

/* All zeros is none. */
struct kept_files {
    struct buffer entries; /* oldest first */
};

/* Notes the files that were just written under that number, which are paths with their zero bytes.
 * Then deletes all but those of the last `keep` numbers, but none that anyone has since changed or
 * replaced. A file that there is no memory to note is never deleted. */
void pmcsdk_kept_files_add(struct kept_files *kept, unsigned number, const struct buffer *written,
                           unsigned keep);
