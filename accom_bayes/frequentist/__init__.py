"""The analyses of *Who Accommodates Whom* in their published, frequentist form."""
