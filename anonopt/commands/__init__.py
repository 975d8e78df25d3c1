"""What each command does, and its Python function."""
