#include "src/sinks/deliver.h"

#include "src/export/words.h"
#include "src/kern_iface/files.h"

#include <errno.h>
#include <string.h>

static int deliver_event(const struct profile *profile, uint32_t event, const struct format *format,
                         const char *path, stream_writer *write_stream, struct buffer *written,
                         struct error *error)
{
    struct arena scratch = {0};
    struct buffer content = {0};
    int result;

    if (event == 0)
        format->render(profile, &scratch, &content);
    else
        pmcsdk_render_folded_event(profile, event, &scratch, &content);
    if (scratch.failed || content.failed)
        result = -ENOMEM;
    else if (strcmp(path, "-") == 0)
        result = write_stream(content.data, content.size);
    else
        result = pmcsdk_replace_file(path, content.data, content.size);
    if (result == 0 && written != NULL && strcmp(path, "-") != 0)
        pmcsdk_buffer_add(written, path, strlen(path) + 1);
    pmcsdk_buffer_free(&content);
    pmcsdk_arena_clear(&scratch);
    return result == 0 ? 0
                       : pmcsdk_fail(error, -result, "cannot write '%s': %s", path,
                                     pmcsdk_output_errno_text(-result));
}

int pmcsdk_deliver(const struct profile *profile, const struct format *format, const char *path,
                   stream_writer *write_stream, struct buffer *written, struct error *error)
{
    const size_t stem = excess(strlen(path), strlen(format->extension));
    struct buffer sibling = {0};
    int result = deliver_event(profile, 0, format, path, write_stream, written, error);

    for (uint32_t event = 1;
         result == 0 && format->render == pmcsdk_render_folded && event < profile->event_count;
         event++, sibling.size = 0) {
        pmcsdk_buffer_printf(&sibling, "%.*s.", (int)stem, path);
        pmcsdk_add_identifier(&sibling, profile->events[event].name, '-');
        pmcsdk_buffer_text(&sibling, path + stem);
        result = deliver_event(profile, event, format, pmcsdk_buffer_string(&sibling), write_stream,
                               written, error);
    }
    pmcsdk_buffer_free(&sibling);
    return result;
}

int pmcsdk_write_unasked(const void *data, size_t size)
{
    return pmcsdk_stderr_write(data, size, false);
}
