load("//tools/bazel:defs.bzl", "c_library")

package(default_visibility = ["//src:above_events"])

c_library(
    name = "events",
    srcs = [
        "check.c",
        "counter_set.c",
        "explain.c",
        "generic.c",
        "libpfm.c",
        "nearest.c",
        "parse.c",
        "pmu_terms.c",
        "pmu_terms.h",
        "resolve.c",
        "resolve.h",
        "syntax.c",
        "trial.c",
        "trial.h",
        "typos.c",
        "typos.h",
    ],
    hdrs = [
        "counter_set.h",
        "event.h",
        "generic.h",
        "libpfm.h",
        "nearest.h",
        "syntax.h",
    ],
    cold = True,
    deps = [
        "//src/arch/ppc7450",
        "//src/kern_iface",
    ],
)

c_library(
    name = "call",
    srcs = ["call.c"],
    hdrs = ["call.h"],
    deps = ["//src/base"],
)

c_library(
    name = "api",
    srcs = ["api.c"],
    visibility = ["//:__pkg__"],
    deps = [
        ":call",
        ":events",
    ],
    alwayslink = True,
)
