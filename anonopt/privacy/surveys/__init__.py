"""The risk of a table that is a sample of a population, and the claims of its release."""
