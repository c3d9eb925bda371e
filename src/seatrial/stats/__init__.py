"""Resampling, intervals and verdicts."""
