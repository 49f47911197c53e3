"""Another name for Bazel's own, which a file cannot both define and refer to."""

# buildifier: disable=native-cc-info
BuiltInInfo = CcInfo
