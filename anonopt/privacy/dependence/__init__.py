"""The rules by which published columns undo the labels of quasi-identifiers."""
