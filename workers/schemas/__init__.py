"""The requests and answers of the tasks. None imports torch."""
