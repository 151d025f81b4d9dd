"""Texts, labels and splits, checked; and texts as sparse rows, in memory or on disk."""
