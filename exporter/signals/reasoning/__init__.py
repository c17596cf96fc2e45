"""Judgements that several signals share. Plain functions of the store, with no metrics of their own."""
