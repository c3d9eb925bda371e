"""Changes to a YOLO, such as those in Table 7 of the sonar paper. Each module here offers its own in `CHANGES`."""
