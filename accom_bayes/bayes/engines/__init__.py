"""The two ways to sample a model: with its group effects integrated out, or through Bambi."""
