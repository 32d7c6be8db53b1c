"""Class names as directions in feature space, and how much weight each gets."""
