"""The models: what each is made of, how it scores texts, and how it is saved."""
