"""The jobs of saved classifiers: those that need a backbone or a fitted head."""
