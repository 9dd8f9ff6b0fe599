"""Plumbing that every subject shares: files, threads, progress and optional packages."""
