"""Exported folders: a file for each image, and a manifest."""
