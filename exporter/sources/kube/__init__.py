"""The Kubernetes API: credentials, discovery, the watch loop and decoding."""
