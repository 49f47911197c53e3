"""The ports. Each has a folder of its name here, and a line in .bazelrc."""

NO_TABLES = ["-fno-asynchronous-unwind-tables", "-fno-unwind-tables", "-DWITHOUT_TABLES"]

# cpu: its constraint. triple: the prefix of Debian's cross tools.
# emulator: what runs its programs on x86-64.
# styles: compiler flags for kinds of code that the unwinder is tested on, besides -O2 and -O0.
PORTS = {
    "aarch64": struct(
        cpu = "@platforms//cpu:aarch64",
        triple = "aarch64-linux-gnu",
        emulator = "qemu-aarch64",
        styles = [["-mbranch-protection=standard"], NO_TABLES],
    ),
    "armhf": struct(
        cpu = "@platforms//cpu:arm",
        triple = "arm-linux-gnueabihf",
        emulator = "qemu-arm",
        styles = [["-marm"], NO_TABLES, ["-marm", "-O0"] + NO_TABLES],
    ),
    "i386": struct(
        cpu = "@platforms//cpu:x86_32",
        triple = "i686-linux-gnu",
        emulator = "",
        styles = [["-fno-plt", "-mstackrealign"]],
    ),
    "powerpc": struct(
        cpu = "//src/arch:ppc32",
        triple = "powerpc-linux-gnu",
        emulator = "qemu-ppc",
        styles = [["-mcpu=7450", "-fno-omit-frame-pointer"]],
    ),
    "ppc64le": struct(
        cpu = "@platforms//cpu:ppc",
        triple = "powerpc64le-linux-gnu",
        emulator = "qemu-ppc64le",
        styles = [["-mcpu=power9", "-fno-omit-frame-pointer"]],
    ),
    "x86_64": struct(
        cpu = "@platforms//cpu:x86_64",
        triple = "x86_64-linux-gnu",
        emulator = "",
        styles = [["-fno-plt", "-fcf-protection"]],
    ),
}

def per_port(values):
    """A select() from a dict whose keys are the ports' names."""
    return select({PORTS[name].cpu: value for name, value in values.items()})
