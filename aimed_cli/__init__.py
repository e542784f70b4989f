"""Adaptive image Euclidean distances."""

__version__ = "0.1.0"
