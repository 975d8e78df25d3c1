"""Files that are whole or absent, their locks, their checksums and their format versions."""
