load("//tools/bazel:defs.bzl", "c_library")

package(default_visibility = ["//src:above_capture"])

c_library(
    name = "signal_safe",
    srcs = [
        "deferred.c",
        "event_samples.c",
        "live_stack.c",
        "masks.c",
        "overflow.c",
        "sample_taking.c",
        "scope_counts.c",
        "scope_names.c",
        "thread.c",
    ],
    hdrs = [
        "deferred.h",
        "event_samples.h",
        "live_stack.h",
        "masks.h",
        "overflow.h",
        "plan.h",
        "ring.h",
        "sample.h",
        "sample_taking.h",
        "scope_counts.h",
        "scope_names.h",
        "scope_tree.h",
        "slow_rules.h",
        "thread.h",
    ],
    signal_safe = True,
    deps = [
        "//src/events",
        "//src/kern_iface",
        "//src/unwind:signal_safe",
    ],
)

c_library(
    name = "capture",
    srcs = [
        "arming.c",
        "event_arming.c",
        "event_arming.h",
        "registry.c",
        "registry_parts.h",
        "scope_api.c",
        "scope_tree.c",
        "thread_pool.c",
        "watch.c",
    ],
    hdrs = [
        "arming.h",
        "registry.h",
        "thread_pool.h",
    ],
    deps = [
        ":signal_safe",
        "//src/unwind",
    ],
    alwayslink = True,
)
