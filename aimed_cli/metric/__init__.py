"""The transforms that turn each metric into Euclidean distance, and their masks."""
