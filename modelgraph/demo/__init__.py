"""Synthetic phantoms with exact landmarks, and the demo that trains on them."""
