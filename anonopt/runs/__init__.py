"""The one pipeline, job files, the run folder and the result."""
