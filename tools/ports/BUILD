load("//src/arch:ports.bzl", "PORTS")
load(":toolchain.bzl", "cross_toolchain")

filegroup(name = "no_files")

[
    cross_toolchain(
        name = name,
        cpu = port.cpu,
        triple = port.triple,
    )
    for name, port in PORTS.items()
]
