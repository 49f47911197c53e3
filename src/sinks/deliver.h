/* Rendering a profile and putting it where it belongs, for dumps and for the tool alike. */
#pragma once

#include "src/export/formats.h"

/* Takes what is meant for "-". Returns 0 or -errno. */
typedef int stream_writer(const void *data, size_t size);

/* To stderr, if that is still meant for messages. */
stream_writer pmcsdk_write_unasked;

/* Each file appears whole or not at all. Folded stacks get one for each event: after the first,
 * with the event's name before the extension. Appends the path of each, with its zero byte, to
 * `written` unless that is NULL. Returns 0 or -errno. */
int pmcsdk_deliver(const struct profile *profile, const struct format *format, const char *path,
                   stream_writer *write_stream, struct buffer *written, struct error *error);
