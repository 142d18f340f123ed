"""Sentence pairs, tokens, word vectors and batches."""
