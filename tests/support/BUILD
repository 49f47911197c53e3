load("@rules_cc//cc:defs.bzl", "cc_library")
load("//tests:defs.bzl", "TEST_FLAGS", "UNOPTIMIZED_FLAGS")
load(":precompiled.bzl", "precompiled_header")

# Only what nearly every test includes, since each one pays for the templates that these use.
precompiled_header(
    name = "precompiled",
    copts = UNOPTIMIZED_FLAGS,
    headers = [
        "gmock/gmock.h",
        "gtest/gtest.h",
        "optional",
    ],
)

cc_library(
    name = "support",
    testonly = True,
    srcs = [
        "debug_files.cc",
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
    copts = TEST_FLAGS,
    linkopts = [
        "-lgmock",
        "-lgtest",
        "-lz",
        "-pthread",
    ],
    linkstatic = True,
    visibility = ["//tests:__subpackages__"],
    deps = [
        ":precompiled",
        "//src/arch",
        "//tests/hosts:libc_gaps",
    ],
    alwayslink = True,
)
