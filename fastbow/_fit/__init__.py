"""Count n-grams, and choose among them."""
