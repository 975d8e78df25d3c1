"""Tell a table's people from its other rows, which would inflate a class and hide nobody."""
