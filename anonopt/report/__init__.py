"""What people read of a release: the page, the summary and the datasheet."""
