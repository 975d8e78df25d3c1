"""What anonopt does for the operators of other packages."""
