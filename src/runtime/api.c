/* The calls of <pmcsdk/pmcsdk.h>. */
#include "src/events/call.h"
#include "src/profile/marks.h"
#include "src/runtime/dump.h"
#include "src/runtime/life_cycle.h"

#include <errno.h>

static void begin_call(struct call *call)
{
    pmcsdk_call_begin(call);
    pmcsdk_life_catch_up();
}

int pmcsdk_start(const struct pmcsdk_options *options)
{
    struct call call;

    begin_call(&call);
    return pmcsdk_call_end(&call, pmcsdk_life_start(options, NULL, &call.error));
}

int pmcsdk_stop(void)
{
    struct call call;

    begin_call(&call);
    return pmcsdk_call_end(&call, pmcsdk_life_stop(&call.error));
}

int pmcsdk_dump(const char *path)
{
    struct call call;

    begin_call(&call);
    return pmcsdk_call_end(&call, pmcsdk_dumps_write(path, DUMP_ASKED, &call.error));
}

int pmcsdk_reset(void)
{
    struct call call;

    begin_call(&call);
    return pmcsdk_call_end(&call, pmcsdk_life_reset(&call.error));
}

int pmcsdk_mark(const char *text)
{
    struct call call;
    int result = 0;

    begin_call(&call);
    if (text == NULL)
        result = pmcsdk_fail(&call.error, EINVAL, "a mark needs a text, and was given NULL");
    else if (pmcsdk_life_is_running())
        pmcsdk_marks_add(text);
    return pmcsdk_call_end(&call, result);
}

int pmcsdk_watch(const char *name, const volatile void *address, size_t bytes)
{
    struct call call;

    begin_call(&call);
    return pmcsdk_call_end(&call, pmcsdk_life_watch(name, address, bytes, &call.error));
}

const char *pmcsdk_last_error(void)
{
    return pmcsdk_call_last_error();
}
