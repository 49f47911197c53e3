load("//tools/bazel:defs.bzl", "c_library")

package(default_visibility = ["//src:above_kern_iface"])

c_library(
    name = "signal_safe",
    srcs = [
        "cpu_timer.c",
        "peek.c",
        "perf_clock.c",
        "sync.c",
    ],
    hdrs = [
        "peek.h",
        "source.h",
        "sync.h",
        "sys.h",
    ],
    signal_safe = True,
    deps = ["//src/arch"],
)

c_library(
    name = "kern_iface",
    srcs = [
        "clock.c",
        "files.c",
        "libc.c",
        "own_thread.c",
        "perf_access.c",
        "proc.c",
    ],
    hdrs = [
        "clock.h",
        "files.h",
        "libc.h",
        "own_thread.h",
        "perf_access.h",
        "proc.h",
    ],
    linkopts = ["-pthread"],
    deps = [
        ":signal_safe",
        "//include:headers",
        "//src/base",
    ],
)
