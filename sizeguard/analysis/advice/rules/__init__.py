"""The rules of `advise`. docs/advice.md lists them."""
