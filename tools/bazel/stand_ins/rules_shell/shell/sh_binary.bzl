"""Forwards to the rule that Bazel has built in up to version 8."""

# buildifier: disable=native-sh-binary
def sh_binary(**attributes):
    native.sh_binary(**attributes)
