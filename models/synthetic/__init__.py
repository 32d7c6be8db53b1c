"""STDA's synthetic features, and transduction, which moves their prototypes."""
