/* Every public name, in the common subset of C11 and C++11. */
#include <pmcsdk/counters.h>
#include <pmcsdk/pmcsdk.h>
#include <pmcsdk/render.h>

int use_everything(int levels);

int use_everything(int levels)
{
    struct pmcsdk_options options = PMCSDK_OPTIONS_INIT;
    struct pmcsdk_scope region;
    struct pmcsdk_label label;
    struct pmcsdk_task *task;
    struct pmcsdk_counter_info info = PMCSDK_COUNTER_INFO_INIT;
    struct pmcsdk_counters *set;
    struct pmcsdk_count count;
    struct pmcsdk_window *window;
    pmcsdk_sink *const sink = NULL;
    static uint32_t cache;

    PMC_SCOPE();
    PMC_SCOPE("two");
    PMCSDK_SCOPE("in one block");
    PMC_LABEL("literal", "value");
    PMCSDK_LABEL("chosen", levels ? "some" : PMCSDK_VERSION);
    options.hz = levels;
    options.backend = PMCSDK_BACKEND_TIMER;
    options.dump_signal = PMCSDK_SIGNAL_NONE;
    pmcsdk_configure(&options);
    pmcsdk_trigger("before the start, so it writes nothing");
    pmcsdk_heap_allocated(NULL, 0);
    pmcsdk_heap_freed(NULL);
    pmcsdk_start(&options);
    pmcsdk_scope_enter(&region, PMCSDK_VERSION, &cache);
    pmcsdk_scope_leave(&region);
    pmcsdk_task_create(&task, PMCSDK_TASK_INHERIT);
    pmcsdk_task_resume(task);
    pmcsdk_label_enter(&label, "key", "value");
    pmcsdk_label_leave(&label);
    pmcsdk_task_suspend(task);
    pmcsdk_task_destroy(task);
    pmcsdk_mark("started");
    pmcsdk_watch("cache", &cache, sizeof cache);
    pmcsdk_counters_open(&set, "cs", levels ? PMCSDK_COUNTERS_THREAD : PMCSDK_COUNTERS_PROCESS);
    pmcsdk_counters_start(set);
    pmcsdk_counters_read(set, &count, 1);
    pmcsdk_counters_stop(set);
    pmcsdk_counters_write(set, 0, count.value == PMCSDK_NOT_COUNTED ? 0 : count.value);
    pmcsdk_counters_describe(set, pmcsdk_counters_size(set) - 1, &info);
    pmcsdk_counters_close(set);
    pmcsdk_render("metrics", sink, NULL);
    pmcsdk_window_open(&window);
    pmcsdk_window_render(window, "pb.gz", sink, NULL);
    pmcsdk_window_close(window);
    return pmcsdk_reset() + pmcsdk_dump("-") + pmcsdk_stop() + pmcsdk_last_error()[0];
}
