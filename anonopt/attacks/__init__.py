"""What an outsider can learn from a release. Nothing here shares code with an operator."""
