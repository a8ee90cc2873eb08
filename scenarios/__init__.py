"""Data: requirements, known deviations, swap scenarios and certification profiles."""
