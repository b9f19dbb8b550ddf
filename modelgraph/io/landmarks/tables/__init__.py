"""Landmarks in tables: long (a row for each landmark) or wide (a row for each case), with a header or without."""
