load("//tools/bazel:defs.bzl", "c_library")

package(default_visibility = ["//src:above_kern_iface"])

c_library(
    name = "signal_safe",
    srcs = [
        "cpu_timer.c",
        "peek.c",
        "perf_clock.c",
        "perf_group.c",
        "perf_handle.c",
        "perf_sampler.c",
        "sync.c",
    ],
    hdrs = [
        "peek.h",
        "perf_group.h",
        "perf_handle.h",
        "perf_ring.h",
        "perf_sampler.h",
        "source.h",
        "sync.h",
        "sys.h",
    ],
    signal_safe = True,
    deps = [
        "//include:headers",
        "//src/arch",
    ],
)

c_library(
    name = "kern_iface",
    srcs = [
        "clock.c",
        "files.c",
        "folder.c",
        "libc.c",
        "own_thread.c",
        "perf_access.c",
        "pmus.c",
        "privileges.c",
        "proc.c",
        "thread_status.c",
    ],
    hdrs = [
        "clock.h",
        "files.h",
        "folder.h",
        "libc.h",
        "own_thread.h",
        "perf_access.h",
        "pmus.h",
        "privileges.h",
        "proc.h",
        "thread_status.h",
    ],
    linkopts = ["-pthread"],
    deps = [
        ":signal_safe",
        "//include:headers",
        "//src/base",
    ],
)
