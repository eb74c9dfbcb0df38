"""Ed25519 keys: the private one that signs, and the public ones that people send each other."""

import base64
import os
import re
import uuid
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

from trigpoint.core.errors import InputError
from trigpoint.core.shape import digest
from trigpoint.system.files import sync_folder, write_whole
from trigpoint.system.folders import config_folder
from trigpoint.system.text import text_of

VARIABLE = "TRIGPOINT_SIGNING_KEY"
_PEM = re.compile(r"-----BEGIN (PUBLIC|PRIVATE) KEY-----(.*?)-----END", re.DOTALL)
_FINGERPRINT = re.compile(r"\b[0-9a-f]{64}\b")
_LARGEST_FILE = 1 << 20


@dataclass(frozen=True)
class PublicKey:
    raw: bytes

    @property
    def key_id(self) -> str:
        """The fingerprint: the SHA-256 of the key's 32 bytes."""
        return digest(self.raw)

    @property
    def base64(self) -> str:
        return base64.b64encode(self.raw).decode()

    @property
    def pem(self) -> str:
        key = Ed25519PublicKey.from_public_bytes(self.raw)
        return key.public_bytes(serialization.Encoding.PEM, serialization.PublicFormat.SubjectPublicKeyInfo).decode()

    def signed(self, message: bytes, signature: bytes) -> bool:
        """Whether this key made that signature."""
        try:
            Ed25519PublicKey.from_public_bytes(self.raw).verify(signature, message)
        except (InvalidSignature, ValueError):
            return False
        return True


class SigningKey:
    def __init__(self, private: Ed25519PrivateKey | None = None) -> None:
        self._private = private or Ed25519PrivateKey.generate()
        self.public_bytes = self._private.public_key().public_bytes_raw()
        self.public = PublicKey(self.public_bytes)
        self.key_id = self.public.key_id

    def sign(self, message: bytes) -> bytes:
        return self._private.sign(message)

    def save(self, path: Path) -> None:
        encoding, layout = serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8
        write_whole(path, self._private.private_bytes(encoding, layout, serialization.NoEncryption()), 0o600)


def key_path() -> Path:
    return config_folder() / "signing.key"


def key_variable() -> str:
    """What TRIGPOINT_SIGNING_KEY holds; empty if it is not set."""
    return os.environ.get(VARIABLE, "").strip()


def has_key() -> bool:
    """Whether a signing key is given or stored."""
    return bool(key_variable()) or key_path().exists()


def signing_key() -> SigningKey:
    """The key in TRIGPOINT_SIGNING_KEY, else the one in the config folder. InputError if there is neither."""
    if given := key_variable():
        return _given_key(given)
    if not has_key():
        raise InputError(f"You have no signing key: {VARIABLE} is not set, and {key_path()} does not exist. Set it.")
    return _stored_key(key_path())


def stored_or_new_key() -> SigningKey:
    """The signing key, which is made in the config folder if there is none."""
    if not has_key():
        path = key_path()
        path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
        fresh = path.with_name(f".{uuid.uuid4().hex}.partial")
        SigningKey().save(fresh)
        with suppress(FileExistsError):  # of two first runs at once, both must end up with the same key
            os.link(fresh, path)
        fresh.unlink()
        sync_folder(path.parent)
    return signing_key()


def held_keys() -> list[SigningKey]:
    """The signing key, if any, then those that a rotation set aside: other registries may still know only those."""
    keys = [signing_key()] if has_key() else []
    if not key_variable():
        keys += map(_stored_key, sorted(config_folder().glob("keys/*.key")))
    return list({key.key_id: key for key in keys}.values())


def held_key_ids() -> set[str]:
    """The fingerprints of the user's keys, for commands that only read: to those, an unreadable key is none."""
    try:
        return {key.key_id for key in held_keys()}
    except (InputError, OSError):
        return set()


def _stored_key(path: Path) -> SigningKey:
    """One that `SigningKey.save` wrote, in ASCII."""
    return _private_key(_small_file(path).decode(errors="replace"), str(path))


def _given_key(given: str) -> SigningKey:
    with suppress(ValueError, InputError):
        # One line of base64, which a CI system can mask: of the key's file, or the line inside that file.
        decoded = base64.b64decode("".join(given.split()), validate=True)
        if b"-----BEGIN" in decoded:
            return _private_key(decoded.decode(), VARIABLE)
        return _private_key(f"-----BEGIN PRIVATE KEY-----{given}-----END", VARIABLE)
    try:
        text = _text_or_file(given)
    except InputError:
        # The variable may hold a mangled secret, which no message may repeat.
        raise InputError(
            f"{VARIABLE} is neither a private key, in PEM or base64, nor the path of one. "
            "Make one with `trigpoint key new`."
        ) from None
    return _private_key(text, VARIABLE)


def set_aside(key: SigningKey) -> Path:
    """Save a key among those that `held_keys` finds."""
    path = config_folder() / "keys" / f"{key.key_id}.key"
    key.save(path)
    return path


def public_key(given: Path | str) -> PublicKey:
    """A public key in PEM, as text or in a file, with anything around it."""
    key = _public_key(_text_or_file(given))
    if key is None:
        raise InputError(f"{_named(given)} holds no Ed25519 public key. Give the output of `trigpoint key show`.")
    return key


def fingerprint(given: Path | str) -> str:
    """The fingerprint of a public key, or the fingerprint itself, as text or in a file."""
    if _FINGERPRINT.fullmatch(str(given).lower()):
        return str(given).lower()
    text = _text_or_file(given)
    if "-----BEGIN" not in text and len(found := set(_FINGERPRINT.findall(text.lower()))) == 1:
        return str(found.pop())
    return public_key(given).key_id


def read_small(path: Path) -> str:
    """A key or checkpoint file, as an editor or a Windows shell may have saved it."""
    return text_of(_small_file(path))


def _small_file(path: Path) -> bytes:
    try:
        with path.open("rb") as stream:
            content = stream.read(_LARGEST_FILE + 1)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}. Give the path of a file that you can read.") from None
    if len(content) > _LARGEST_FILE:
        raise InputError(f"{path} is over 1 MB, so it is neither a key nor a checkpoint. Check the path.")
    return content


def _named(given: Path | str) -> str:
    return "The text given" if "-----BEGIN" in str(given) else str(given)


def _text_or_file(given: Path | str) -> str:
    if "-----BEGIN" in str(given):
        return str(given)
    return read_small(Path(given))


def _der(text: str, kind: str) -> bytes:
    """CI systems and JSON turn a PEM's line breaks into spaces or a literal \\n."""
    blocks = [match[2] for match in _PEM.finditer(text) if match[1] == kind]
    if not blocks:
        return b""
    return base64.b64decode(blocks[0].replace("\\n", "").replace("\\r", ""))


def _public_key(text: str) -> PublicKey | None:
    if "PRIVATE KEY-----" in text:
        raise InputError("That is a private key, which must stay secret. Give the output of `trigpoint key show`.")
    with suppress(ValueError, UnsupportedAlgorithm):
        key = serialization.load_der_public_key(_der(text, "PUBLIC"))
        if isinstance(key, Ed25519PublicKey):
            return PublicKey(key.public_bytes_raw())
    return None


def _private_key(text: str, place: str) -> SigningKey:
    with suppress(ValueError, TypeError, UnsupportedAlgorithm):
        key = serialization.load_der_private_key(_der(text, "PRIVATE"), password=None)
        if isinstance(key, Ed25519PrivateKey):
            return SigningKey(key)
    raise InputError(
        f"{place} holds no unencrypted Ed25519 private key in PEM. Restore it, or make one with `trigpoint key new`."
    )
