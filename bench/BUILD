load("@rules_cc//cc:defs.bzl", "cc_binary")
load("@rules_shell//shell:sh_binary.bzl", "sh_binary")
load("//tools/bazel:defs.bzl", "WARNINGS")

# These need the peers, which only ./dev bench installs.
MANUAL = ["manual"]

# It builds the programs that use only the public API, against the installed tree, as a user would.
sh_binary(
    name = "bench",
    srcs = ["run.sh"],
    data = glob([
        "*.h",
        "*.py",
        "programs/*",
        "scopes/*",
    ]) + [
        ":calls",
        ":collector",
        "//packaging:tree",
        "//samples:bookshop_load",
        "//samples:bookshop_sources",
    ],
    tags = MANUAL,
)

# Those that reach inside the library.
cc_binary(
    name = "calls",
    srcs = glob([
        "*.h",
        "calls/*",
    ]),
    copts = WARNINGS + [
        "-std=c++17",
        "-fomit-frame-pointer",
        "-fno-optimize-sibling-calls",
    ],
    linkopts = [
        "-lbenchmark_main",
        "-lbenchmark",
    ],
    tags = MANUAL,
    deps = [
        "//:pmcsdk",
        "//src/capture",
        "//src/events",
    ],
)

cc_binary(
    name = "collector",
    srcs = [
        "collector.cc",
        "profiling.h",
    ],
    copts = WARNINGS + [
        "-std=c++17",
        "-Wno-missing-field-initializers",
    ],
    tags = MANUAL,
    deps = [
        "//:pmcsdk",
        "//src/capture",
    ],
)
