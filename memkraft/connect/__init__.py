"""Connecting a client: the edits that `setup` makes to its files."""
