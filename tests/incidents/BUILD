load("@rules_cc//cc:defs.bzl", "cc_binary")
load("//tests:defs.bzl", "CXX_FLAGS", "HOST_FLAGS", "gtest", "test_library")
load("//tools/bazel:defs.bzl", "c_binary", "c_library")

package(default_testonly = True)

c_library(
    name = "parking",
    srcs = ["parking.c"],
    hdrs = ["parking.h"],
    copts = HOST_FLAGS,
    deps = [
        "//tests/hosts:helpers",
        "//tests/hosts:main",
    ],
)

c_binary(
    name = "host",
    srcs = [
        "contention.c",
        "crashes.c",
        "hangs.c",
        "triggers.c",
    ],
    copts = HOST_FLAGS,
    visibility = ["//tests:__subpackages__"],
    deps = [":parking"],
)

cc_binary(
    name = "cxx_host",
    srcs = ["standard_locks.cc"],
    copts = CXX_FLAGS + HOST_FLAGS,
    deps = [":parking"],
)

test_library(name = "incident")

[
    gtest(
        name = name,
        data = [
            ":cxx_host",
            ":host",
            "//src/cli:pmcsdk",
        ],
        deps = [":incident"],
    )
    for name in [
        "crash_test",
        "mutex_test",
        "now_test",
        "trigger_test",
    ]
]

gtest(
    name = "rules_test",
    deps = [
        "//src/runtime:rules",
        "//src/settings",
    ],
)
