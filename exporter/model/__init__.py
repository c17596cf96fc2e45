"""Small frozen records and the store that holds them: one shape for every Karpenter release."""
