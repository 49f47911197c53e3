load("@rules_cc//cc:defs.bzl", "cc_library", "cc_test")
load("//tests:defs.bzl", "CXX_FLAGS", "gtest")

package(default_testonly = True)

cc_library(
    name = "sketch",
    srcs = ["sketch.cc"],
    hdrs = ["sketch.h"],
    copts = CXX_FLAGS + ["-O1"],
    linkstatic = True,
    visibility = ["//tests:__pkg__"],
    deps = [
        "//src/export/html",
        "//src/profile:diff",
    ],
)

gtest(
    name = "html_test",
    deps = [":sketch"],
)

# One program, so that one browser serves all. It only waits, and compiles faster unoptimized.
cc_test(
    name = "browser_test",
    size = "medium",
    srcs = [
        "browser.cc",
        "browser.h",
        "diff_test.cc",
        "flame_graph_test.cc",
        "page.cc",
        "page.h",
        "report_test.cc",
        "slow_test.cc",
    ],
    copts = CXX_FLAGS + [
        "-O0",
        "-U_FORTIFY_SOURCE",
    ],
    linkopts = ["-lgtest_main"],
    linkstatic = True,
    tags = ["no-sandbox"],
    deps = [
        ":sketch",
        "//tests/support",
    ],
)
