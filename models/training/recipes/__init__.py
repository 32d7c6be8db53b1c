"""What a training run does, as validated settings and shipped TOML files. No torch here."""
