"""Options, each declared once. Nothing here is slow to import, since `--help` reads it."""
