"""The database of saved classifiers."""
