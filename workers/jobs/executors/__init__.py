"""Where a worker runs a task: in its own process, or in a child process."""
