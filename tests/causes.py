"""The whole cause of a failed check, of which its record keeps only Trigpoint's own account."""

import json


def whole_cause(reader, check):
    """From the transcript `error`, where the record withholds part of it."""
    if "error" not in check.artifacts:
        return check.error
    return json.loads(reader.artifact(check.artifacts["error"]))["cause"]
