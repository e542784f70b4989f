"""The parts of `aimed evaluate`."""
