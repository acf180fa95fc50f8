"""A tagger, a linker and clinical impact as one model, and their use on files."""
