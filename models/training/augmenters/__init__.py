"""Batched image augmentation on the device: fixed, and learned for each image."""
