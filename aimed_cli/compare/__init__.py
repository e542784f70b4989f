"""Measures between vectors, distance matrices and neighbours."""
