// A scope, beside its floor.
#include "bench/profiling.h"

#include <benchmark/benchmark.h>

namespace
{

void TwoClockReads(benchmark::State &state)
{
    for ([[maybe_unused]] auto turn : state) {
        const uint64_t start = pmcsdk_inline_ticks();
        benchmark::DoNotOptimize(pmcsdk_inline_ticks() - start);
    }
}
BENCHMARK(TwoClockReads);

void ScopeWhileStopped(benchmark::State &state)
{
    PMC_SCOPE("outer");
    for ([[maybe_unused]] auto turn : state) {
        PMC_SCOPE("inner");
        benchmark::ClobberMemory();
    }
}
BENCHMARK(ScopeWhileStopped);

void ScopeWhileRunning(benchmark::State &state)
{
    const Profiling profiling;
    ScopeWhileStopped(state);
}
BENCHMARK(ScopeWhileRunning);

} // namespace
