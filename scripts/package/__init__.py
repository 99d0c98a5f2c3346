"""What `./dev package` and `pip install` make of dist/."""
