"""Tables in which one column names photos, found by what their cells hold."""
