"""Running the built-in image towers in int8, on processors that have instructions for it."""
