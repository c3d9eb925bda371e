"""Data sets and detections as column arrays, and one module for each file format."""
