"""Profiles, stored results, the study that notebooks drive, their runner and its report."""
