"""Offline training of backbones: pretraining, meta-training and learned augmentation."""
