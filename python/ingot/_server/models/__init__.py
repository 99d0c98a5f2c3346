"""The bundles that are served. Nothing here knows of a protocol."""
