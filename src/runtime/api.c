/* The calls of <pmcsdk/pmcsdk.h> and <pmcsdk/render.h>. */
#include "src/runtime/api.h"

#include "src/events/call.h"
#include "src/producers/marks.h"
#include "src/runtime/dump.h"
#include "src/runtime/incidents.h"
#include "src/runtime/life_cycle.h"
#include "src/runtime/rendering.h"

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
    return pmcsdk_call_end(&call,
                           pmcsdk_life_start(options, NULL, &pmcsdk_public_calls, &call.error));
}

int pmcsdk_stop(void)
{
    struct call call;

    begin_call(&call);
    return pmcsdk_call_end(&call, pmcsdk_life_stop(&call.error));
}

int pmcsdk_configure(const struct pmcsdk_options *options)
{
    const struct pmcsdk_options none = PMCSDK_OPTIONS_INIT;
    struct call call;

    begin_call(&call);
    return pmcsdk_call_end(&call,
                           pmcsdk_life_configure(options != NULL ? options : &none, &call.error));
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

int pmcsdk_trigger(const char *reason)
{
    struct call call;
    int result = 0;

    begin_call(&call);
    if (reason == NULL)
        result = pmcsdk_fail(&call.error, EINVAL, "an incident needs a reason, and was given NULL");
    else if (pmcsdk_life_is_running())
        pmcsdk_incident_ask_for_host(reason);
    return pmcsdk_call_end(&call, result);
}

int pmcsdk_watch(const char *name, const volatile void *address, size_t bytes)
{
    struct call call;

    begin_call(&call);
    return pmcsdk_call_end(&call, pmcsdk_life_watch(name, address, bytes, &call.error));
}

static int render(struct pmcsdk_window *window, const char *format, pmcsdk_sink *sink,
                  void *argument, struct error *error)
{
    struct buffer out = {0};

    if (sink == NULL)
        return pmcsdk_fail(error, EINVAL, "rendering needs a sink, and was given NULL");
    int result = pmcsdk_rendering_make(window, format, &out, error);
    const int refusal = result == 0 && out.size != 0 ? sink(argument, out.data, out.size) : 0;

    pmcsdk_buffer_free(&out);
    if (refusal != 0) {
        const int code = refusal < 0 && refusal != INT_MIN ? -refusal : ECANCELED;
        result =
            pmcsdk_fail(error, code, "the sink refused the output: %s", pmcsdk_errno_text(code));
    }
    return result;
}

int pmcsdk_render(const char *format, pmcsdk_sink *sink, void *argument)
{
    struct call call;

    begin_call(&call);
    return pmcsdk_call_end(&call, render(NULL, format, sink, argument, &call.error));
}

static int refuse_null_window(struct error *error)
{
    return pmcsdk_fail(error, EINVAL, "a window is needed, and NULL was given");
}

int pmcsdk_window_open(struct pmcsdk_window **window)
{
    struct call call;

    begin_call(&call);
    return pmcsdk_call_end(&call, window != NULL ? pmcsdk_rendering_open(window, NULL, &call.error)
                                                 : refuse_null_window(&call.error));
}

static int open_window_with(struct pmcsdk_window **window, const char *events, const char *hz)
{
    struct call call;
    struct loan loan;

    begin_call(&call);
    int result = pmcsdk_loan_read(events, hz, &loan, &call.error);

    if (result == 0)
        result = pmcsdk_rendering_open(
            window, loan.events[0] != '\0' || loan.hz != 0 ? &loan : NULL, &call.error);
    return pmcsdk_call_end(&call, result);
}

int pmcsdk_window_render(struct pmcsdk_window *window, const char *format, pmcsdk_sink *sink,
                         void *argument)
{
    struct call call;

    begin_call(&call);
    return pmcsdk_call_end(&call, window != NULL
                                      ? render(window, format, sink, argument, &call.error)
                                      : refuse_null_window(&call.error));
}

void pmcsdk_window_close(struct pmcsdk_window *window)
{
    struct call call;

    if (window == NULL || pmcsdk_life_is_forking()) /* it could wait for a thread that is gone */
        return;
    begin_call(&call);
    pmcsdk_rendering_close(window);
    pmcsdk_call_end(&call, 0);
}

const char *pmcsdk_last_error(void)
{
    return pmcsdk_call_last_error();
}

const struct endpoint pmcsdk_public_calls = {.render = pmcsdk_render,
                                             .window_open = open_window_with,
                                             .window_render = pmcsdk_window_render,
                                             .window_close = pmcsdk_window_close,
                                             .last_error = pmcsdk_last_error};
