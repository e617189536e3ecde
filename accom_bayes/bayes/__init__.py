"""Model specs, the two engines, and what a posterior can be asked."""
