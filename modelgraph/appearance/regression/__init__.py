"""`regression`: cascaded linear regression from local features, as in supervised descent."""
