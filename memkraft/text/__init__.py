"""Pure text work: tokens, secrets, and showing stored text safely."""
