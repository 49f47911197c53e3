load("@rules_cc//cc:defs.bzl", "cc_library")
load("//tests:defs.bzl", "CXX_FLAGS")

cc_library(
    name = "support",
    testonly = True,
    srcs = [
        "ports.cc",
        "process.cc",
        "report.cc",
    ],
    hdrs = [
        "installed.h",
        "ports.h",
        "process.h",
        "report.h",
    ],
    copts = CXX_FLAGS + ["-O1"],
    linkopts = [
        "-lgmock",
        "-lgtest",
        "-pthread",
    ],
    linkstatic = True,
    visibility = ["//tests:__subpackages__"],
    deps = ["//src/arch"],
)
