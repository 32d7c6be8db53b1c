"""Where job records, inputs and results are kept: in this process, or in Redis."""
