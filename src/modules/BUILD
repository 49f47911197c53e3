load("//tools/bazel:defs.bzl", "c_library")

package(default_visibility = ["//src:above_modules"])

c_library(
    name = "modules",
    srcs = glob(["*.c"]),
    hdrs = glob(["*.h"]),
    cold = True,
    deps = [
        "//src/kern_iface",
        "//src/model:code",
    ],
)
