"""One record for each coding client: its files, events, payloads and transcripts."""
