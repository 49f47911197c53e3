load("@rules_cc//cc:defs.bzl", "cc_library")

package(default_visibility = ["//:__subpackages__"])

filegroup(
    name = "files",
    srcs = glob(["pmcsdk/*.h"]),
)

cc_library(
    name = "headers",
    hdrs = [":files"],
    strip_include_prefix = "/include",
)
