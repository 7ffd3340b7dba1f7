"""A strict, scripted Messages API for rehearsals, tests and benchmarks."""
