"""Write the published JSON Schemas."""

from pathlib import Path

from trigpoint.schemas import generate

for name, text in generate.schemas().items():
    Path(generate.__file__).with_name(name).write_text(text, encoding="utf-8")
