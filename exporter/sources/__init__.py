"""All input: the Kubernetes API, AWS, credential probes and saved dumps."""
