"""Why a figure is what it is, or why it changed."""
