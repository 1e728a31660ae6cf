"""The rules of `advise`. docs/advice.md describes each."""
