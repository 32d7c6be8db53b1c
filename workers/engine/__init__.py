"""Holds the models: batching, cores and caches."""
