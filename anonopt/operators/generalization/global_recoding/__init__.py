"""Global recoding: each value of a column gets one label."""
