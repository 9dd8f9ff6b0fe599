"""Turns what each function returns into the table, notes and JSON value that its command prints."""
