load("@rules_cc//cc:defs.bzl", "cc_library")
load("//tests:defs.bzl", "CXX_FLAGS", "gtest")

package(default_testonly = True)

cc_library(
    name = "support",
    srcs = ["support.cc"],
    hdrs = ["support.h"],
    copts = CXX_FLAGS + ["-O1"],
    linkstatic = True,
    deps = [
        "//src/events",
        "//tests/support",
    ],
)

gtest(
    name = "names_test",
    deps = [":support"],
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
