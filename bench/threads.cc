// Creating and joining a thread that does nothing.
#include "bench/profiling.h"

#include <benchmark/benchmark.h>
#include <thread>

namespace
{

void ThreadWhileStopped(benchmark::State &state)
{
    for ([[maybe_unused]] auto turn : state)
        std::thread([] {}).join();
}
BENCHMARK(ThreadWhileStopped)->UseRealTime();

void ThreadWhileRunning(benchmark::State &state)
{
    const Profiling profiling;
    ThreadWhileStopped(state);
}
BENCHMARK(ThreadWhileRunning)->UseRealTime();

} // namespace
