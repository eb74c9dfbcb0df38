"""The stored shapes, the estimates and settings that adapters build them from, errors and wording. Pure."""
