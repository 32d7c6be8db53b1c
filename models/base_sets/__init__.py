"""Base sets, and the two that ship with the package."""
