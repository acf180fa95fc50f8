"""Tables of codes and names, the NCBI Taxonomy among them, indexed for search."""
