load("//tests:defs.bzl", "gtest", "test_library")

package(default_testonly = True)

test_library(
    name = "sketch",
    visibility = ["//tests:__subpackages__"],
    deps = [
        "//src/export:diff",
        "//src/export/html",
    ],
)

gtest(
    name = "html_test",
    deps = [":sketch"],
)

# One program, so that one browser serves all.
gtest(
    name = "browser_test",
    srcs = [
        "browser.cc",
        "browser.h",
        "choices_test.cc",
        "diff_test.cc",
        "flame_graph_test.cc",
        "incident_test.cc",
        "page.cc",
        "page.h",
        "report_test.cc",
        "slow_test.cc",
        "tick_only_test.cc",
    ],
    data = ["//tests/incidents:host"],
    deps = [":sketch"],
)
