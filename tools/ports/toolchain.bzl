"""Debian's cross compilers, with the libraries that fetch.sh has unpacked."""

load("@bazel_tools//tools/cpp:unix_cc_toolchain_config.bzl", "cc_toolchain_config")
load("@ports_cache//:path.bzl", "PORTS_CACHE")
load("@rules_cc//cc:defs.bzl", "cc_toolchain")
load("@rules_shell//shell:sh_binary.bzl", "sh_binary")

TOOLS = ["ar", "cpp", "dwp", "gcc", "gcov", "ld", "llvm-cov", "nm", "objcopy", "objdump", "strip"]

def cross_toolchain(name, cpu, triple, emulator):
    """The platform NAME, NAME_toolchain to build for it, and NAME_launcher to run a program.

    After --script, the launcher runs one of this machine's that starts the port's programs itself.

    Args:
      name: the port's name.
      cpu: its constraint.
      triple: the prefix of its tools.
      emulator: what runs its programs, or "" if this machine can.
    """
    constraints = [cpu, "@platforms//os:linux"]
    root = "%s/%s/root" % (PORTS_CACHE, name)
    multiarch = triple.replace("i686", "i386")
    includes = [root + "/usr/include", root + "/usr/include/" + multiarch]
    libraries = [root + "/usr/lib/" + multiarch, root + "/lib/" + multiarch]

    native.platform(name = name, constraint_values = constraints)
    cc_toolchain_config(
        name = name + "_config",
        abi_libc_version = "local",
        abi_version = "local",
        compile_flags = ["-fstack-protector", "-Wall", "-Wno-psabi"] +
                        ["-idirafter" + path for path in includes],
        compiler = "gcc",
        cpu = name,
        cxx_builtin_include_directories = ["/usr", root],
        dbg_compile_flags = ["-g"],
        host_system_name = "local",
        link_flags = ["-L" + libraries[0], "-Wl,-z,relro,-z,now"] +
                     ["-Wl,-rpath-link," + path for path in libraries],
        link_libs = ["-Wl,--push-state,--as-needed", "-lstdc++", "-lm", "-Wl,--pop-state"],
        opt_compile_flags = ["-O2", "-DNDEBUG", "-D_FORTIFY_SOURCE=1"],
        target_libc = "glibc",
        target_system_name = triple,
        tool_paths = {tool: "/usr/bin/%s-%s" % (triple, tool) for tool in TOOLS},
        toolchain_identifier = name,
        unfiltered_compile_flags = ["-fno-canonical-system-headers"],
    )
    cc_toolchain(
        name = name + "_compiler",
        all_files = ":no_files",
        compiler_files = ":no_files",
        dwp_files = ":no_files",
        linker_files = ":no_files",
        objcopy_files = ":no_files",
        strip_files = ":no_files",
        toolchain_config = name + "_config",
    )
    native.toolchain(
        name = name + "_toolchain",
        target_compatible_with = constraints,
        toolchain = name + "_compiler",
        toolchain_type = "@bazel_tools//tools/cpp:toolchain_type",
    )

    # Without an emulator, the loader is the machine's own, and needs the C library that it came with.
    setting = "QEMU_LD_PREFIX=" + root if emulator else ":".join(["LD_LIBRARY_PATH=/lib32"] + libraries)

    # qemu-user cannot give /proc/self/exe for a relative path, once the program has changed folder.
    script = """#!/bin/sh
[ "$$1" != --script ] || exec env "{0}" PORT_EMULATOR={1} "$$2"
program=$$(realpath --no-symlinks "$$1") && shift
exec env "{0}" PORT_EMULATOR={1} {1} "$$program" "$$@"
""".format(setting, emulator)
    native.genrule(
        name = name + "_script",
        outs = [name + ".sh"],
        cmd = "echo '{}' >$@".format(script),
    )
    sh_binary(
        name = name + "_launcher",
        srcs = [name + ".sh"],
        visibility = ["//visibility:public"],
    )
