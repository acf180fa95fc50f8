"""Embeddings trained here on unlabelled text, or loaded from elsewhere."""
