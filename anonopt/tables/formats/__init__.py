"""The formats that hold more than plain cells: workbooks, and the files of Stata and SPSS."""
