"""Choosing a metric and its parameters by cross-validation on the training images."""
