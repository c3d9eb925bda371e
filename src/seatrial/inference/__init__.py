"""From image files to boxes."""
