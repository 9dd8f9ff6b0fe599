"""Recipes, and the one training loop that every kind of run goes through."""
