"""The names of Karpenter's kinds, in every release."""

CORE_GROUP = "karpenter.sh"
AWS_GROUP = "karpenter.k8s.aws"
CLAIM_KINDS = ("NodeClaim", "Machine")
POOL_KINDS = ("NodePool", "Provisioner")
# Read even if no pool refers to them. Other providers' classes are found through the pools.
KNOWN_CLASSES = frozenset(
    {(AWS_GROUP, "EC2NodeClass"), (AWS_GROUP, "AWSNodeTemplate"), ("eks.amazonaws.com", "NodeClass")}
)
