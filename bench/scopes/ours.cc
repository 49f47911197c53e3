// A scope beside its floor, and what is built on scopes.
#include "bench/profiling.h"

#include <array>
#include <benchmark/benchmark.h>
#include <optional>
#include <utility>

namespace
{

constexpr int kSiblings = 1000, kThreads = 64;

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

void Scope(benchmark::State &state, const char *counters, const char *slow)
{
    pmcsdk_options options = Options();

    options.scope_counters = counters;
    options.slow = slow;
    if (pmcsdk_start(&options) != 0)
        return state.SkipWithError(pmcsdk_last_error());
    ScopeWhileStopped(state);
    pmcsdk_stop();
}
BENCHMARK_CAPTURE(Scope, running, "", "");
BENCHMARK_CAPTURE(Scope, counting, "page-faults,task-clock", "");
BENCHMARK_CAPTURE(Scope, named_as_slow, "", "inner>1s");

std::optional<Profiling> shared_run;

BENCHMARK(ScopeWhileStopped)
    ->Name("ScopeOnManyThreads")
    ->Threads(kThreads)
    ->Iterations(100000)
    ->Setup([](const benchmark::State &) { shared_run.emplace(); })
    ->Teardown([](const benchmark::State &) { shared_run.reset(); });

// What PMC_SCOPE expands to, since that takes only a literal: a call site and a name for each.
template <int Number>
void Sibling()
{
    static constexpr char kName[] = {'0' + Number / 100, '0' + Number / 10 % 10, '0' + Number % 10,
                                     0};
    static uint32_t name_cache;
    pmcsdk_scope scope;

    pmcsdk_inline_enter(&scope, kName, &name_cache);
    benchmark::ClobberMemory();
    pmcsdk_inline_leave(&scope);
}

template <int... Numbers>
constexpr auto Siblings(std::integer_sequence<int, Numbers...>)
{
    return std::array<void (*)(), sizeof...(Numbers)>{Sibling<Numbers>...};
}

// One call site that takes each name in turn: the cost of the tree, without that of so much code.
void ScopeAmongSiblings(benchmark::State &state)
{
    static std::array<uint32_t, kSiblings> name_caches;
    const Profiling profiling;
    PMC_SCOPE("outer");
    pmcsdk_scope scope;

    for (size_t i = 0; i < kSiblings; i++) {
        pmcsdk_scope_enter(&scope, std::to_string(i).c_str(), &name_caches[i]);
        pmcsdk_scope_leave(&scope);
    }
    while (state.KeepRunningBatch(kSiblings)) {
        for (uint32_t &name_cache : name_caches) {
            pmcsdk_inline_enter(&scope, "known by now", &name_cache);
            benchmark::ClobberMemory();
            pmcsdk_inline_leave(&scope);
        }
    }
}
BENCHMARK(ScopeAmongSiblings);

void ScopeAmongCallSites(benchmark::State &state)
{
    static const auto siblings = Siblings(std::make_integer_sequence<int, kSiblings>());
    const Profiling profiling;
    PMC_SCOPE("outer");

    for (const auto sibling : siblings)
        sibling();
    while (state.KeepRunningBatch(kSiblings))
        for (const auto sibling : siblings)
            sibling();
}
BENCHMARK(ScopeAmongCallSites);

void Label(benchmark::State &state)
{
    const Profiling profiling;

    for ([[maybe_unused]] auto turn : state) {
        PMC_LABEL("route", "/bestsellers");
        benchmark::ClobberMemory();
    }
}
BENCHMARK(Label);

// With one scope open in the task.
void TaskSwitch(benchmark::State &state)
{
    const Profiling profiling;
    pmcsdk_task *task = nullptr;
    pmcsdk_scope scope;

    RequireSuccess(pmcsdk_task_create(&task, 0));
    RequireSuccess(pmcsdk_task_resume(task));
    pmcsdk_scope_enter(&scope, "task", nullptr);
    for ([[maybe_unused]] auto turn : state) {
        pmcsdk_task_suspend(task);
        pmcsdk_task_resume(task);
    }
    pmcsdk_scope_leave(&scope);
    RequireSuccess(pmcsdk_task_destroy(task));
}
BENCHMARK(TaskSwitch);

} // namespace
