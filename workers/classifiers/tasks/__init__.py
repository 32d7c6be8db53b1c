"""The tasks of saved classifiers: the work that needs a backbone or a fitted head."""
