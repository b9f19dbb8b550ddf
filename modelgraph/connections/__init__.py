"""Schemes: models of how structures sit together. Each is one module behind `protocol`."""
