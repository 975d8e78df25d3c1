"""Threads and Dask clusters."""
