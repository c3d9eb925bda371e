"""Box layouts and overlaps."""
