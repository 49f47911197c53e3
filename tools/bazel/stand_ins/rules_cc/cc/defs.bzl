"""Forwards to the rules that Bazel has built in up to version 8."""

# buildifier: disable=native-cc-library
def cc_library(**attributes):
    native.cc_library(**attributes)

# buildifier: disable=native-cc-binary
def cc_binary(**attributes):
    native.cc_binary(**attributes)

# buildifier: disable=native-cc-test
def cc_test(**attributes):
    native.cc_test(**attributes)

# buildifier: disable=native-cc-toolchain
def cc_toolchain(**attributes):
    native.cc_toolchain(**attributes)

# buildifier: disable=native-cc-toolchain-suite
def cc_toolchain_suite(**attributes):
    native.cc_toolchain_suite(**attributes)
