"""Saved classifiers: their database, their archive, and the fitted heads that a worker keeps."""
