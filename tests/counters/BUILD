load("@rules_cc//cc:defs.bzl", "cc_library")
load("//tests:defs.bzl", "CXX_FLAGS", "gtest")
load("//tools/bazel:defs.bzl", "c_binary", "c_library")

package(default_testonly = True)

cc_library(
    name = "support",
    srcs = ["support.cc"],
    hdrs = ["support.h"],
    copts = CXX_FLAGS + ["-O1"],
    linkstatic = True,
    visibility = ["//tests:__subpackages__"],
    deps = [
        "//src/events",
        "//tests/support",
    ],
)

c_library(
    name = "fuzz_events",
    srcs = ["fuzz_events.c"],
    hdrs = ["fuzz_events.h"],
    visibility = ["//tests/fuzz:__pkg__"],
    deps = ["//src/events"],
)

c_binary(
    name = "workload",
    srcs = ["workload.c"],
    linkopts = ["-pthread"],
)

gtest(
    name = "names_test",
    data = ["seeds.txt"],
    deps = [
        ":fuzz_events",
        ":support",
    ],
)

gtest(
    name = "primitives_test",
    deps = [":support"],
)

gtest(
    name = "counters_test",
    deps = [
        ":support",
        "//:pmcsdk",
    ],
)

gtest(
    name = "tool_test",
    data = [
        ":workload",
        "//src/cli:pmcsdk",
    ],
    deps = [
        ":support",
        "//src/log:records",
    ],
)

gtest(
    name = "ring_test",
    deps = ["//src/kern_iface:signal_safe"],
)

gtest(
    name = "x86_64_rdpmc_test",
    target_compatible_with = ["@platforms//cpu:x86_64"],
    deps = ["//src/kern_iface:signal_safe"],
)

cc_library(
    name = "wrapped_perf_open",
    linkopts = ["-Wl,--wrap=pmcsdk_perf_open,--wrap=pmcsdk_sampler_next"],
)

gtest(
    name = "drivers_test",
    deps = [
        ":support",
        ":wrapped_perf_open",
        "//:pmcsdk",
    ],
)
