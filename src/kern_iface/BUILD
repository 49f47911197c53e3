load("//tools/bazel:defs.bzl", "c_library")

package(default_visibility = ["//src:above_kern_iface"])

SIGNAL_SAFE = [
    "chunks.h",
    "cpu_timer.c",
    "fork_generation.c",
    "fork_generation.h",
    "peek.c",
    "peek.h",
    "perf_clock.c",
    "perf_group.c",
    "perf_group.h",
    "perf_handle.c",
    "perf_handle.h",
    "perf_ring.h",
    "perf_sampler.c",
    "perf_sampler.h",
    "seccomp.c",
    "seccomp.h",
    "source.h",
    "sync.c",
    "sync.h",
    "sys.h",
]

c_library(
    name = "signal_safe",
    srcs = [file for file in SIGNAL_SAFE if file.endswith(".c")],
    hdrs = [file for file in SIGNAL_SAFE if file.endswith(".h")],
    signal_safe = True,
    deps = [
        "//include:headers",
        "//src/arch",
        "//src/base:allocations",
    ],
)

c_library(
    name = "kern_iface",
    srcs = glob(
        ["*.c"],
        exclude = SIGNAL_SAFE,
    ),
    hdrs = glob(
        ["*.h"],
        exclude = SIGNAL_SAFE,
    ),
    cold = True,
    linkopts = ["-pthread"],
    deps = [
        ":signal_safe",
        "//include:headers",
        "//src/base",
    ],
)
