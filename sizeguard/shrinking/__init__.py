"""Write smaller copies of what was built."""
