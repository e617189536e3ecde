"""Asking a model again: for replies that no one saw, and for replies to restyled prompts."""
