"""From training images to a model."""
