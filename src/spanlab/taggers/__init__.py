"""Taggers: documents in, the same documents with predicted mentions out."""
