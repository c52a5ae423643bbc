"""Rules between a table's columns: how they are found, and how samples come to obey them."""
