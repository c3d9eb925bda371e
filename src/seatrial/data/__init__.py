"""Data sets and detections as column arrays, and reading and writing them."""
