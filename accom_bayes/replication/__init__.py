"""The analyses of *Who Accommodates Whom*, as published and as posteriors."""
