"""Lists the images of a folder per class. The host uses it too, so it imports only the standard library."""

from collections.abc import Iterator
from pathlib import Path

SUFFIXES = {".jpg", ".jpeg", ".png", ".ppm", ".bmp", ".pgm", ".tif", ".tiff", ".webp", ".gif", ".avif"}
_NOTES = {".txt", ".md", ".json", ".jsonl", ".csv", ".tsv", ".xml", ".yaml", ".yml", ".xmp"}
_CLUTTER = {"__macosx", "thumbs.db", "desktop.ini"}


def visible(folder: Path) -> list[Path]:
    """Its entries in order, less what file managers and notebooks leave behind."""
    return sorted(entry for entry in folder.iterdir() if entry.name[0] != "." and entry.name.lower() not in _CLUTTER)


def subfolders(folder: Path) -> list[Path]:
    return [entry for entry in visible(folder) if entry.is_dir()]


def is_image(path: Path) -> bool:
    return path.suffix.lower() in SUFFIXES


def is_unread_image(path: Path) -> bool:
    """Whether it may be an image in a format that is not read. Only notes and annotations are known not to be."""
    return path.suffix.lower() not in SUFFIXES | _NOTES


def class_files(root: Path) -> Iterator[Path]:
    """Every file in a class's folder, image or not, relative to the root. A folder is entered only once."""
    seen = set()
    waiting = subfolders(root)[::-1]
    while waiting:
        folder = waiting.pop()
        if (place := (folder.relative_to(root).parts[0], folder.resolve())) in seen:
            continue
        seen.add(place)
        for entry in visible(folder):
            if entry.is_dir():
                waiting.append(entry)
            else:
                yield entry.relative_to(root)
