"""Renderers lay out the blocks of a view. They choose nothing."""
