"""The experiments of the papers that anonopt builds on."""
