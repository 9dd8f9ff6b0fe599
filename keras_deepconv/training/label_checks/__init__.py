"""Finds wrong labels and near-duplicates in a data set, from a model's features."""
