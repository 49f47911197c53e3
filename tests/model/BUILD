load("//tests:defs.bzl", "gtest", "test_library")

package(default_testonly = True)

test_library(
    name = "made_epochs",
    visibility = ["//tests/fleet:__pkg__"],
    deps = ["//src/model"],
)

gtest(
    name = "properties_test",
    deps = [
        ":made_epochs",
        "//src/log",
        "//src/sinks:history",
    ],
)
