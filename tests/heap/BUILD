load("@rules_cc//cc:defs.bzl", "cc_binary")
load("//tests:defs.bzl", "CXX_FLAGS", "HOST_FLAGS", "gtest")
load("//tools/bazel:defs.bzl", "c_binary")

package(default_testonly = True)

HOST_DEPS = [
    "//:pmcsdk_heap",
    "//tests/hosts:helpers",
    "//tests/hosts:main",
]

c_binary(
    name = "host",
    srcs = [
        "blocks.h",
        "entry_points.c",
        "hazards.c",
        "workloads.c",
    ],
    copts = HOST_FLAGS + ["-fno-builtin"],
    deps = HOST_DEPS,
)

cc_binary(
    name = "cxx_host",
    srcs = ["operators.cc"],
    copts = CXX_FLAGS + HOST_FLAGS + ["-fsized-deallocation"],
    deps = HOST_DEPS,
)

gtest(
    name = "sampling_test",
    optimized = True,
    deps = [
        "//src/capture:heap_blocks",
        "//src/producers:trend",
    ],
)

gtest(
    name = "heap_test",
    data = [
        ":cxx_host",
        ":host",
        "//src/cli:pmcsdk",
        "//tests/hosts:heap_host",
        "//tests/hosts:host",
    ],
)

gtest(
    name = "linking_test",
    data = [
        "operators.cc",
        "outside.c",
        "//packaging:tree",
    ],
    deps = ["//tests/fleet:support"],
)
