"""Linkers: documents with mentions in, the same mentions with codes out."""
