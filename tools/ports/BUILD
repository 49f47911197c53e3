load("//src/arch:ports.bzl", "PORTS")
load(":toolchain.bzl", "cross_toolchain")

filegroup(name = "no_files")

[
    cross_toolchain(
        name = name,
        cpu = port.cpu,
        emulator = port.emulator,
        triple = port.triple,
    )
    for name, port in PORTS.items()
]
