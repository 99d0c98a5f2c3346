"""Stands in for rules_java, which Bazel loads in every workspace. Ingot has no Java."""

JDK_BUILD_TEMPLATE = ""
