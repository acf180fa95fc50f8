"""Words, sentences, windows, tags and subwords: all as spans over the untouched text."""
