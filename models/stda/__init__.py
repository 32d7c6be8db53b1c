"""Semantic transformation-based data augmentation: base sets, anchors, synthetic features."""
