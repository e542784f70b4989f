"""Fitting, tuning, classifying and evaluating, on arrays."""
