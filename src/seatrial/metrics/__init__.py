"""Match once, then compute every box metric as a weighted pass over the matches."""
