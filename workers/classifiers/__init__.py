"""Saved classifiers: their schemas, storage, archive and tasks."""
