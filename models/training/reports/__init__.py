"""What a run leaves for people to read: curves, logs, a sheet of crops and a model card."""
