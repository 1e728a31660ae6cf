"""Write a first budget file and keep its limits current, leaving every other byte of it alone."""
