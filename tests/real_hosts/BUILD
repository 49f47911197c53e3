sh_binary(
    name = "real_hosts",
    testonly = True,
    srcs = ["run.sh"],
    data = glob(["*.py"]) + ["//packaging:tree"],
)
