"""Documents to words, and words to ids."""
