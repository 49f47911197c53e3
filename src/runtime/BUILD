load("//tools/bazel:defs.bzl", "c_library")

package(default_visibility = ["//src:above_runtime"])

# Plain arithmetic, which tests call with a made-up clock.
RULES = [
    "episodes.h",
    "succession.h",
]

c_library(
    name = "rules",
    hdrs = RULES,
    deps = ["//src/kern_iface"],
)

c_library(
    name = "runtime",
    srcs = glob(["*.c"]),
    hdrs = glob(
        ["*.h"],
        exclude = RULES,
    ),
    cold = True,
    deps = [
        ":rules",
        "//src/analysis:readable",
        "//src/events:call",
        "//src/producers",
        "//src/signals",
        "//src/sinks",
    ],
    alwayslink = True,
)
