"""JSON to records. The structs name only the fields that are used, so the rest is never built.

This is the only place that knows how Karpenter's API generations differ.
"""
