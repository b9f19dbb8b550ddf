"""How far a fit may be off, and whether it is for review."""
