"""The memory inside a chat host: Hermes Agent or OpenClaw. `connect/hosts.py` installs it."""
