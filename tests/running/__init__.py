"""The subcommands that use a bundle, and the files that they read and write."""
