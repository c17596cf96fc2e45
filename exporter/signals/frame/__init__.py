"""What the signals are written with: declarations, counters, the joined view and the report."""
