"""Corpora by name or path: one module a format, and the catalogue of public corpora."""
