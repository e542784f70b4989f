"""Distance matrices: reading other programs', writing ours, and embedding either."""
