"""How much of a binary gets an owner, and how often an inferred owner is right."""
