"""One file a question, each asked of an `Analysis`."""
