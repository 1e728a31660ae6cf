"""The JSON Schema of each document, as `NAME.json` beside this file."""
