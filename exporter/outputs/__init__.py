"""All output: metrics, the status page, JSON and the terminal report."""
