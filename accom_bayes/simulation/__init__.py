"""Worlds with a known truth, for the command, the tests and the benchmarks alike."""
