"""The C and Python APIs, the packages, and the manual's examples."""
