"""Who pulls symbols into a binary, and what would go with them."""
