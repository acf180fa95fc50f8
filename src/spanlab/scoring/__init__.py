"""Entity, token and official scores, all derived from counts per document and label."""
