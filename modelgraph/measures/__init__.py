"""Evaluating a graph's measures on shapes. `spec` parses and checks them."""
