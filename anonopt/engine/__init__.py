"""One loop that tunes every operator, within a budget, on threads or a cluster."""
