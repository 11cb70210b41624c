"""The programs that people talk to agents in. All that is particular to one of them is in its `Client` record."""
