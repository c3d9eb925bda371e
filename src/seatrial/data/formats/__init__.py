"""One module for each file format. Every reader returns the same types."""
