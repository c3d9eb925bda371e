"""What seatrial keeps on disk: weights, run folders and study folders."""
