"""Feature extractors: what is read from an image round a point."""
