"""How a job's id reaches a worker: through a thread pool, or through Celery."""
