"""The work behind each kind of job, as plain functions."""
