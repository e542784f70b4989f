"""Comparing metrics and classifiers on splits of labelled images."""
