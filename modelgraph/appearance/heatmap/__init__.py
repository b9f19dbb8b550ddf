"""`heatmap`: evidence from an outside detector's probability maps."""
