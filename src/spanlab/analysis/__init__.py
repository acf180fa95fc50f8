"""Analyses: stored results in, small tables out, and the answer that each table gives."""
