"""Stands in for rules_java, which Bazel loads in every workspace. Ingot has no Java."""

def local_java_repository(**_arguments):
    pass
