"""A study among real parties, each with its own process, its own file and its own ledger."""
