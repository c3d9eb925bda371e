"""The study file, the plan of runs, and carrying the plan out."""
