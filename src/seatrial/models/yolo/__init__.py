"""The YOLO families: shared blocks, a layer table each, one head and one loss."""
