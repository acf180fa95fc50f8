"""The recommended tagger: dictionaries, word vectors and an encoder under one span network."""
