"""Rules, findings, notices, approvals and power: how a record is judged. Pure."""
