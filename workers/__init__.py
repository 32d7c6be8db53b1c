"""Everything between a request and the maths: jobs, tasks, the engine and stored data."""
