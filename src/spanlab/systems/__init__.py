"""A tagger and a linker as one model, and their use on files."""
