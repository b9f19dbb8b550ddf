"""A plan and trained parts to objectives, and their minima. Nothing here knows of files."""
