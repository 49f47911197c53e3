"""Builds a small C program, and turns it into an array that a library can carry."""

load("@bazel_tools//tools/cpp:toolchain_utils.bzl", "find_cpp_toolchain")
load("@rules_cc//cc/common:cc_info.bzl", "CcInfo")
load(":toolchain_flags.bzl", "CC", "CC_ATTRS", "toolchain_flags")

# Every process that links the library maps these bytes. Where pages may be 64 KiB, a segment that is
# read-only after relocation pads the file to that size.
SMALL = ["-Os", "-g0", "-fPIE", "-pie", "-s", "-Wl,-z,norelro"]

# One command compiles and links, so -Werror would make clang refuse the way Bazel names its linker.
TOLERANT = ["-Wno-fuse-ld-path"]

def _carried_program(ctx):
    toolchain = find_cpp_toolchain(ctx)
    compile_flags, link_flags = toolchain_flags(ctx, toolchain)
    program = ctx.actions.declare_file(ctx.label.name)
    array = ctx.actions.declare_file(ctx.label.name + ".c")
    headers = [dep[CcInfo].compilation_context.headers for dep in ctx.attr.deps]

    ctx.actions.run(
        inputs = depset(ctx.files.srcs, transitive = headers + [toolchain.all_files]),
        outputs = [program],
        executable = toolchain.compiler_executable,
        arguments = compile_flags + ctx.attr.copts + ["-iquote", ctx.label.workspace_root or "."] +
                    [source.path for source in ctx.files.srcs] + ["-o", program.path] +
                    link_flags + ctx.attr.linkopts + SMALL + TOLERANT,
        use_default_shell_env = True,
        mnemonic = "CarriedProgram",
    )
    ctx.actions.run(
        inputs = [program],
        outputs = [array],
        executable = ctx.file._script,
        arguments = [ctx.label.name, program.path, array.path],
        use_default_shell_env = True,
        mnemonic = "ProgramToArray",
    )
    return [DefaultInfo(files = depset([array]))]

carried_program = rule(
    doc = """A C file that defines the array NAME, with the bytes of the program, and NAME_bytes.

    The program is for the same CPU as the library. A cc_binary would not do, because it cannot opt
    out of the sanitizers that a workspace asks for on the command line.""",
    implementation = _carried_program,
    attrs = dict(
        CC_ATTRS,
        copts = attr.string_list(),
        deps = attr.label_list(providers = [CcInfo], doc = "Only their headers are used."),
        linkopts = attr.string_list(),
        srcs = attr.label_list(allow_files = [".c"]),
        _script = attr.label(default = "//tools:program_array.sh", allow_single_file = True),
    ),
    fragments = ["cpp"],
    toolchains = [CC],
)
