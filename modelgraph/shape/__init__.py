"""Poses, alignment and shape models. Nothing here looks at an image's content."""
