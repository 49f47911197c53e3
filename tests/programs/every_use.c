/* Every public name, in the common subset of C11 and C++11. */
#include <pmcsdk/pmcsdk.h>

int use_everything(int levels);

int use_everything(int levels)
{
    struct pmcsdk_options options = PMCSDK_OPTIONS_INIT;
    struct pmcsdk_scope region;
    static uint32_t cache;

    PMC_SCOPE();
    PMC_SCOPE("two");
    PMCSDK_SCOPE("in one block");
    options.hz = levels;
    options.backend = PMCSDK_BACKEND_TIMER;
    options.dump_signal = PMCSDK_SIGNAL_NONE;
    pmcsdk_start(&options);
    pmcsdk_scope_enter(&region, PMCSDK_VERSION, &cache);
    pmcsdk_scope_leave(&region);
    return pmcsdk_reset() + pmcsdk_dump("-") + pmcsdk_stop() + pmcsdk_last_error()[0];
}
