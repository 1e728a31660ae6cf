"""What an image holds at which address, and what refers to what."""
