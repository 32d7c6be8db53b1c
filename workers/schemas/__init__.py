"""Requests and answers, one module for each kind of job. None imports torch."""
