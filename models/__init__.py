"""The maths: images, backbones, semantics, STDA, heads, training and evaluation."""
