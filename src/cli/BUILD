load("//tools/bazel:defs.bzl", "c_binary", "c_library")

SHARED = [
    "child.c",
    "child.h",
    "tool.c",
    "tool.h",
]

c_library(
    name = "tool",
    srcs = [name for name in SHARED if name.endswith(".c")],
    hdrs = [name for name in SHARED if name.endswith(".h")],
    visibility = ["//src/cli:__subpackages__"],
    deps = ["//src/base"],
)

c_binary(
    name = "pmcsdk",
    srcs = glob(
        [
            "*.c",
            "*.h",
        ],
        exclude = SHARED,
    ),
    data = [
        "//:libpmcsdk.so",
        "//:libpmcsdk_heap.so",
        "//:libpmcsdk_http.so",
    ],
    # The library loads it when it starts, and the package takes its dependencies from what is linked.
    linkopts = ["-Wl,--push-state,--no-as-needed,-lz,--pop-state"],
    visibility = ["//visibility:public"],
    deps = [
        ":tool",
        "//src/analysis:readable",
        "//src/cli/counting",
        "//src/export:annotated",
        "//src/export:diff",
        "//src/settings",
        "//src/sinks:deliver",
        "//src/symbols:dwarf_lines",
        "//src/symbols:naming",
        "//src/symbols:readers",
    ],
)
