// Unwinding through 32 distinct functions that have no frame pointers, with every cache warm.
#include "bench/profiling.h"

#include <benchmark/benchmark.h>
#include <dlfcn.h>
#include <execinfo.h>

extern "C" {
#include "src/capture/thread.h"
#include "src/unwind/learn.h"
}

namespace
{

constexpr int kFunctions = 32;

using Body = void(benchmark::State &);
using Backtrace = int(void **, int);

// Frames of different sizes, so that the functions have different rules and cannot be merged.
template <int Level>
__attribute__((noinline)) void Below(Body *body, benchmark::State &state)
{
    char room[1 + Level * 8];

    benchmark::DoNotOptimize(room);
    if constexpr (Level == 1)
        body(state);
    else
        Below<Level - 1>(body, state);
}

struct Walk {
    stack_bounds bounds = pmcsdk_stack_bounds(true, 0);
    live_view live = {};
    registers start = {};
    stack found = {};
};

// What the signal handler does, from the registers that the kernel would give it.
void WalkAsTheHandlerDoes(benchmark::State &state)
{
    Walk walk;
    ucontext_t context;
    error failure;

    Require(pmcsdk_learning_start(&pmcsdk_rules, &failure) == 0, failure.text);
    getcontext(&context);
    const unwind_cursor here = cursor_from_context(&context);
    registers_from_cursor(&walk.start, &here);
    pmcsdk_live_view_open(&walk.live, &walk.bounds, here.sp);
    pmcsdk_address_map_pinned(
        [](void *argument) {
            auto *cold = static_cast<Walk *>(argument);
            pmcsdk_unwind_slowly(&pmcsdk_rules, &cold->live.view, &cold->start, UINT64_MAX,
                                 &cold->found);
        },
        &walk);

    unwind_stop stop = UNWIND_NO_RULE;
    for ([[maybe_unused]] auto turn : state) {
        unwind_cursor cursor = here;

        pmcsdk_live_view_open(&walk.live, &walk.bounds, cursor.sp);
        walk.found.depth = 0;
        stop = pmcsdk_unwind(&pmcsdk_rules, &walk.live.view, &cursor, &walk.found);
    }
    void *frames[MAX_FRAMES];
    Require(stop == UNWIND_ROOT &&
                static_cast<int>(walk.found.depth) == backtrace(frames, MAX_FRAMES),
            "our stack is not glibc's");
}

void CallBacktrace(Backtrace *function, benchmark::State &state)
{
    void *frames[MAX_FRAMES];

    Require(function != nullptr && function(frames, MAX_FRAMES) > kFunctions,
            "a peer's stack is short");
    for ([[maybe_unused]] auto turn : state)
        benchmark::DoNotOptimize(function(frames, MAX_FRAMES));
}

void WarmUnwinder(benchmark::State &state)
{
    Below<kFunctions>(WalkAsTheHandlerDoes, state);
}
BENCHMARK(WarmUnwinder);

void GlibcBacktrace(benchmark::State &state)
{
    Below<kFunctions>([](benchmark::State &inner) { CallBacktrace(backtrace, inner); }, state);
}
BENCHMARK(GlibcBacktrace);

// Not linked, because libunwind would then replace glibc's backtrace() too.
void UnwBacktrace(benchmark::State &state)
{
    static void *const found =
        dlsym(dlopen("libunwind.so.8", RTLD_NOW | RTLD_LOCAL), "unw_backtrace");

    Below<kFunctions>(
        [](benchmark::State &inner) { CallBacktrace(reinterpret_cast<Backtrace *>(found), inner); },
        state);
}
BENCHMARK(UnwBacktrace);

} // namespace
