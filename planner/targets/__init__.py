"""The built-in target files."""
