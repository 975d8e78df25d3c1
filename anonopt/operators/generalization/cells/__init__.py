"""Cell suppression: a local recoding whose only label is the star."""
