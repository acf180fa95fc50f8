"""One look for every figure, each drawn from a table, and text shown as text."""
