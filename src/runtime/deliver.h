/* Rendering a profile and putting it where it belongs, for dumps and for the tool alike. */
#pragma once

#include "src/export/formats.h"

/* Takes what is meant for "-". Returns 0 or -errno. */
typedef int stream_writer(const void *data, size_t size);

/* Each file appears whole or not at all. Folded stacks get one for each event: after the first,
 * with the event's name before the extension. Returns 0 or -errno. */
int pmcsdk_deliver(const struct profile *profile, const struct format *format, const char *path,
                   stream_writer *write_stream, struct error *error);
