import json

from tests.lab.crds import AUTO_MODE, AWS

T = 1_780_000_000
SECRET = "hunter2"
CLASS_OF = {
    "0.13": (AWS, "AWSNodeTemplate"),
    "0.30": (AWS, "AWSNodeTemplate"),
    "0.32": (AWS, "EC2NodeClass"),
    "0.37": (AWS, "EC2NodeClass"),
    "1.0": (AWS, "EC2NodeClass"),
    "1.14": (AWS, "EC2NodeClass"),
    "auto": (AUTO_MODE, "NodeClass"),
}
WITH_CLAIMS = list(CLASS_OF)[1:]


def read(decode, obj, **options):
    return decode(json.dumps(obj).encode(), **options)
