"""The convolutional networks that can be trained."""
