#pragma once

#include <cstdio>
#include <cstdlib>
#include <pmcsdk/pmcsdk.h>

// A benchmark that cannot measure what it claims must not print a figure.
inline void Require(bool holds, const char *failure)
{
    if (!holds) {
        (void)fprintf(stderr, "%s\n", failure);
        exit(1);
    }
}

// The profiler runs, with its defaults, for as long as this lives.
struct Profiling {
    Profiling()
    {
        const int result = pmcsdk_start(nullptr);
        Require(result == 0, pmcsdk_last_error());
    }
    ~Profiling() { pmcsdk_stop(); }
};
