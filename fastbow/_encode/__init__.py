"""N-grams to columns, rows and weights."""
