"""The statistics that every question shares: draws, and what they support.

Draws come in two ways. `bayes` samples a hierarchical model by NUTS. Everything else is a function
of sums by cluster, under the one Bayesian bootstrap that is defined here. Either way the result is
an `Estimate`, which has the only rule for verdicts.
"""
