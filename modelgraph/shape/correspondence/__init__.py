"""Corresponding points on outlines and surfaces that have none."""
