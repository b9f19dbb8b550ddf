"""Where the anatomy is in an image, which way round, and what hides it."""
