"""The methods and heads that are kept for comparison. The default path imports none of them."""
