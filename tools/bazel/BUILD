exports_files(["defs.bzl"])

config_setting(
    name = "fastbuild",
    values = {"compilation_mode": "fastbuild"},
    visibility = ["//:__subpackages__"],
)
