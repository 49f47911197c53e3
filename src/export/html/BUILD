load("//tools/bazel:defs.bzl", "c_library")

SOURCES = ["page/page.html"] + glob(["page/*.css"]) + glob(
    ["page/*.js"],
    exclude = ["page/main.js"],
) + ["page/main.js"]

genrule(
    name = "page",
    srcs = SOURCES,
    outs = ["page.c"],
    cmd = "$(location embed.sh) $(SRCS) >$@",
    tools = ["embed.sh"],
)

c_library(
    name = "html",
    srcs = [
        "html.c",
        "now_data.c",
        "packing.c",
        "page.c",
        "page.h",
        "profile_data.c",
    ],
    hdrs = [
        "data.h",
        "html.h",
    ],
    cold = True,
    visibility = [
        "//src:above_export",
        "//src/export:__pkg__",
    ],
    deps = [
        "//src/analysis",
        "//src/export:writing",
        "//src/kern_iface",
    ],
)
