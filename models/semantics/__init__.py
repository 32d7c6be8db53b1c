"""Class names as vectors."""
