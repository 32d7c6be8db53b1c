"""Classifiers that take features, one a file."""
