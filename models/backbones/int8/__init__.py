"""The measured ranges of the int8 towers, and the program that measures them."""
