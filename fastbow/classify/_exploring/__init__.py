"""Looking at a corpus, and comparing models on it, for the commands."""
