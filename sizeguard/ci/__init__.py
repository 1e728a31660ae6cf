"""Talk to CI systems and code hosts."""
