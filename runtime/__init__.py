"""Running and checking IR."""
