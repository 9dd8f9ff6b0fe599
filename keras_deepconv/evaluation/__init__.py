"""Scores of classifiers, and the reports that show them."""
