"""Appearance models: what an image says about a node. Each is one module behind `protocol`."""
