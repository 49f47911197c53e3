// PAPI's ways to measure a region, with the software events that our scope counts.
#include "bench/profiling.h"

#include <benchmark/benchmark.h>
#include <papi.h>
#include <thread>

namespace
{

const char *const kEvents[] = {"perf::PAGE-FAULTS", "perf::TASK-CLOCK"};

// On a thread of its own, so that its counters are on no other benchmark's.
void OnNewThread(benchmark::State &state, bool (*measure)(benchmark::State &))
{
    static const bool is_ready = PAPI_library_init(PAPI_VER_CURRENT) == PAPI_VER_CURRENT &&
                                 PAPI_thread_init(pthread_self) == PAPI_OK;

    std::thread([&] {
        if (!is_ready || !measure(state))
            state.SkipWithError("PAPI cannot count on this machine");
        PAPI_unregister_thread();
    }).join();
}

bool TwoReads(benchmark::State &state)
{
    int set = PAPI_NULL;
    long long before[2], after[2];

    if (PAPI_create_eventset(&set) != PAPI_OK || PAPI_add_named_event(set, kEvents[0]) != PAPI_OK ||
        PAPI_add_named_event(set, kEvents[1]) != PAPI_OK || PAPI_start(set) != PAPI_OK)
        return false;
    for ([[maybe_unused]] auto turn : state)
        Require(PAPI_read(set, before) == PAPI_OK && PAPI_read(set, after) == PAPI_OK,
                "PAPI_read fails");
    return PAPI_stop(set, after) == PAPI_OK && PAPI_cleanup_eventset(set) == PAPI_OK &&
           PAPI_destroy_eventset(&set) == PAPI_OK;
}
BENCHMARK_CAPTURE(OnNewThread, , TwoReads)->Name("TwoPapiReads");

// PAPI keeps a record of every call, so the number of them is fixed.
bool Regions(benchmark::State &state)
{
    if (setenv("PAPI_EVENTS", kEvents[0], 1) != 0 || PAPI_hl_region_begin("first") != PAPI_OK ||
        PAPI_hl_region_end("first") != PAPI_OK)
        return false;
    for ([[maybe_unused]] auto turn : state)
        Require(PAPI_hl_region_begin("inner") == PAPI_OK && PAPI_hl_region_end("inner") == PAPI_OK,
                "a PAPI region fails");
    return PAPI_hl_stop() == PAPI_OK;
}
BENCHMARK_CAPTURE(OnNewThread, , Regions)->Name("PapiRegion")->Iterations(1000);

} // namespace
