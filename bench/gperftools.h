// gperftools' CPU profiler. It is loaded and not linked, because its libunwind would replace
// glibc's backtrace() for the whole program.
#pragma once

#include "bench/profiling.h"

#include <dlfcn.h>
#include <gperftools/profiler.h>

#define GPERFTOOLS(function) reinterpret_cast<decltype(&(function))>(FindInGperftools(#function))

inline void *FindInGperftools(const char *name)
{
    static void *const library = dlopen("libprofiler.so.0", RTLD_NOW | RTLD_LOCAL);
    void *const found = library != nullptr ? dlsym(library, name) : nullptr;

    Require(found != nullptr, "cannot load gperftools");
    return found;
}

// It runs for as long as this lives, at the rate of CPUPROFILE_FREQUENCY or of the kernel's tick.
struct Gperftools {
    Gperftools() { Require(GPERFTOOLS(ProfilerStart)("gperftools.out") != 0, "gperftools fails"); }
    ~Gperftools() { GPERFTOOLS(ProfilerStop)(); }

    static uint64_t Samples()
    {
        static const auto get_state = GPERFTOOLS(ProfilerGetCurrentState);
        ProfilerState state;

        get_state(&state);
        return static_cast<uint64_t>(state.samples_gathered);
    }
};
