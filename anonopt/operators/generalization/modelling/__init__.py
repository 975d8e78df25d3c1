"""For those who train models on a release: labels for their rows, and rows to train on."""
