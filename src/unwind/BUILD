load("//tools/bazel:defs.bzl", "c_library")

package(default_visibility = ["//src:above_unwind"])

c_library(
    name = "signal_safe",
    srcs = [
        "rule_cache.c",
        "walk.c",
    ],
    hdrs = [
        "rule.h",
        "rule_cache.h",
        "walk.h",
    ],
    signal_safe = True,
    deps = ["//src/kern_iface:signal_safe"],
)

c_library(
    name = "unwind",
    srcs = [
        "hidden_opcode.c",
        "hidden_opcode.h",
        "learn.c",
        "libunwind.c",
        "proof.c",
        "read_ahead.c",
        "read_ahead.h",
        "stopped.c",
    ],
    hdrs = [
        "learn.h",
        "libunwind.h",
        "libunwind_calls.h",
        "proof.h",
        "stopped.h",
    ],
    cold = True,
    deps = [
        ":signal_safe",
        "//src/modules",
    ],
)
