"""Registering MemKraft with clients, in configuration files that belong to the user."""
