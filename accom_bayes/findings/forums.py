"""The kinds of finding of `coordination`, about people who answer each other often."""

from accom_bayes.findings.kind import Kind

KINDS: dict[str, Kind] = {}
