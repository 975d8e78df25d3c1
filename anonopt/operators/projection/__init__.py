"""The projection sanitizer: records become short noisy vectors that still train a classifier."""
