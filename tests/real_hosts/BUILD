load("@rules_shell//shell:sh_binary.bzl", "sh_binary")

sh_binary(
    name = "real_hosts",
    testonly = True,
    srcs = ["run.sh"],
    data = glob(["*.py"]) + ["//packaging:tree"],
)
