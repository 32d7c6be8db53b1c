"""Accuracy over sampled episodes, with intervals, baselines and the STDA paper's experiments."""
