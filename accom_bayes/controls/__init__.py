"""Simulation, placebo, the ladder of controls, uptake, power, and the first paper's battery."""
