"""What a data set is made of, which scenes repeat, and how to split it."""
