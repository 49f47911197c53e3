/* A libFuzzer target for the parser of events. `./dev fuzz` runs it. */
#include "tests/counters/fuzz_events.h"

#include "src/base/utf8.h"
#include "src/events/event.h"

#include <stdlib.h>
#include <string.h>

static void require(bool holds)
{
    if (!holds)
        abort();
}

static void require_printable(const char *text, size_t size)
{
    static char escaped[4 * sizeof(struct error)];

    require(strnlen(text, size) < size);
    pmcsdk_utf8_escape(escaped, sizeof escaped, text, ESCAPE_CONTROLS);
    require(strcmp(escaped, text) == 0);
}

static void require_sound(const struct event *event)
{
    char encoding[64]; /* too short for some */

    require(event->name[0] != '\0');
    require_printable(event->name, sizeof event->name);
    require_printable(event->note, sizeof event->note);
    require((event->refusal != 0) == (event->note[0] != '\0'));
    require(event->code.pmus <= MAX_CORE_PMUS);
    require(event->refusal != 0 || (event->kind == EVENT_PERF) == (event->code.pmus != 0));
    require(event->period == 0 || event->hz == 0);
    pmcsdk_event_encoding(event, encoding, sizeof encoding);
    require_printable(encoding, sizeof encoding);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static struct event_list list;
    struct error error = {""};
    char *text = strndup(size != 0 ? (const char *)data : "", size);

    require(text != NULL);
    if (pmcsdk_events_parse(text, &list, &error) != 0) {
        require(error.text[0] != '\0');
        require_printable(error.text, sizeof error.text);
    } else {
        require(list.count >= 1 && list.count <= MAX_EVENTS);
        for (unsigned i = 0; i < list.count; i++) {
            require_sound(&list.events[i]);
            require(events_in_group(&list, i) <= MAX_GROUP_EVENTS);
        }
    }
    free(text);
    return 0;
}
