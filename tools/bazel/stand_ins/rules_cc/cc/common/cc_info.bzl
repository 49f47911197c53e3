"""Forwards to the provider that Bazel has built in."""

load(":built_in.bzl", "BuiltInInfo")

CcInfo = BuiltInInfo
