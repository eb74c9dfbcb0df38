"""Finds passwords, tokens and keys in text, in a command's arguments and in JSON.

A secret is known by its form (a provider's prefix) or by its place (after `--token`, in a URL). Looking random is not
enough, since digests, commits and UUIDs do too. So a bare password in a place that does not name it is not found.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

BLANK = "[secret]"
NO_SECRETS = "a secret does not belong in a plan, which the registry keeps."

_KNOWN_FORM = re.compile(
    r"""
    (?<![A-Za-z0-9])(?:
        # A key has a long unbroken run, which a name such as sk-learn-forest-classifier lacks.
        (?:sk-|xai-|glpat-|xox[abeprs]-|github_pat_)
            (?=[\w-]{20})(?=[\w-]{0,80}?(?:[A-Za-z0-9]{16}|(?=[A-Za-z]{0,11}\d)[A-Za-z0-9]{12}))[\w-]+
        | (?:hf_|gsk_|gh[opsur]_|npm_|[rs]k_(?:live|test)_)[A-Za-z0-9]{20}[\w-]*
        | (?:AIza|ya29\.|pypi-AgE)[\w-]{20,}
        | eyJ[\w-]{20,}(?:\.[\w-]+){0,4}
        | (?:AKIA|ASIA)[A-Z0-9]{16}\b
        | dapi[0-9a-f]{32}
        # A signing key as one line of base64: of its DER, and of its PEM.
        | (?:MC4CAQAwBQYDK2Vw|LS0tLS1CRUdJTiBQUklWQVRF)[\w+/=]+
    )
    | -----BEGIN[A-Z ]{0,20}PRIVATE\ KEY-----(?:[\w+/=\s\\]*-----END[A-Z ]{0,20}PRIVATE\ KEY-----|[\w+/=\s\\]*)
    """,
    re.VERBOSE | re.ASCII,
)

_PASSWORD = r"pass(?:word|wd|phrase)|(?<![a-z])pwd|(?<=[-_])pass"
_NAME = (
    rf"(?:{_PASSWORD}|token|secret|(?:api|access|account|secret|private|signing|subscription)[-_]?key|authorization)"
)
# A tokenizer's special tokens, switches such as --no-password, and counts such as one-pass.
_INNOCENT_NAME = re.compile(
    r"(?:^|[-_.])(?:(?:[be]os|eot|pad|unk|mask|sep|cls|stop|start|end|max|min|per|first|last|next|special)[-_]?token"
    r"|(?:target|answer|label|positive|negative|trigger|image)[-_]?token"
    r"|(?:no|ask|has|is|use|with|without|prompt)[-_].*)$|(?<!db)(?<!smtp)(?<!sql)(?<!-)[-_]pass$",
    re.IGNORECASE,
)
_NAMED = rf"(?<![\w.-])(?P<name>[\w.-]{{0,60}}?{_NAME})"
_VALUE = r"""["']?(?P<secret>(?<=")[^"\n]+(?=")|(?<=')[^'\n]+(?=')|[^\s"',;&]*[^\s"',;&\]})])"""
_FLAG = rf"(?=--?[a-z]){_NAMED}"

# Whatever stands in one of these places is a secret.
_CERTAIN_PLACES = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        r"""://[^\s/:@]*:(?!\d+[/?])(?P<secret>[^\s/"']+|[^\s@"']{1,200})@(?!sha256:)""",
        r"[?&](?:sig|(?:x-amz-|x-goog-)?signature|jwt|token)=(?P<secret>[^\s\"',;&\]]+)",
        r"(?:hooks\.slack\.com/\w+|discord(?:app)?\.com/api/webhooks|office\.com/webhookb2)/(?P<secret>[\w/@{}:-]+)",
        rf"{_NAMED}(?<![^-\w]token)(?<!^token)=(?!=){_VALUE}",
        rf"""{_FLAG}["']?(?:,\s*|\n\s*-\ +){_VALUE}["']?\ *(?:[,\]\n]|$)""",
        rf"""authorization["']?:\ *["']?(?:bearer|basic|token)\ +{_VALUE}""",
        rf"\bcookie:\ *[\w.-]+={_VALUE}",
        r"""\bcurl\b[^\n]{0,300}?[\s"'](?:-u|--user)["',\s=]+[^\s:"']+:""" + _VALUE,
        rf"""\b(?:mysql|mysqldump|mariadb)\b[^\n]{{0,300}}?[\s"'](?-i:-p)(?![\s,]){_VALUE}""",
        rf"""\bsshpass["',\s]+-p["',\s]*{_VALUE}""",
    )
]
# Prose has these too ("password: required", "the bearer of"), so what stands there must also look made up.
_LIKELY_PLACES = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        rf"""{_NAMED}["']?\ *[:=]\ *{_VALUE}""",
        rf"{_FLAG}\ +{_VALUE}",
        rf"(?:\bbearer|^basic(?=\ \S+$))\ +{_VALUE}",
        r"[?&](?:key|code|auth)=(?P<secret>[\w%+=-]{16,})(?![\w./])",
        r"https?://(?P<secret>\w{20,})@",
    )
]
_STANDS_FOR_ONE = re.compile(
    r"(?:(?:Bearer|Basic|Token) )?(?:\{env:.*|\{\{.*|\{\w+\}?|\$[{(].*|\$[A-Z_][A-Z0-9_]*|\$[a-z_]+|<.*|\[secret\]?)"
    r"|[*.xX?]*|%s|--?[a-z][a-z-]*(?:=.*)?|[~.]*/[a-z0-9_./-]+|(?i:true|false|yes|no|none|null|empty|[01])"
    r"|(?:[a-z_]+(?:\.[a-z_]+)+|environ|getenv|getpass|input|open)[(\[].*"  # code that fetches one
)
_VARIABLE_NAME = re.compile(r"[A-Z][A-Z0-9]*(?:_[A-Z0-9]+)+")
_SECRET_WORD = re.compile(
    r"(^|[-_.])(key|sig|auth|code|jwt|pwd)($|[-_.])|token(?!s)|secret|passw|api.?key|authoriz|cookie|credential|signature",
    re.IGNORECASE,
)
_SCHEME_AND_KEY = re.compile(r"(bearer|basic) \S{8,}", re.IGNORECASE)


def holds_secret(text: str) -> bool:
    """Whether `without_secrets` would blank anything."""
    return any(secret_spans(text))


def without_secrets(text: str) -> str:
    """The text with each secret replaced by `[secret]`."""
    kept = []
    position = 0
    for start, end in sorted(secret_spans(text)):
        if start >= position:
            kept += [text[position:start], BLANK]
        position = max(position, end)
    return "".join([*kept, text[position:]])


def command_holds_secret(arguments: Sequence[str]) -> bool:
    """As `holds_secret`, and an argument also counts if the one before it names a secret, as `--token` does."""
    return command_without_secrets(arguments) != tuple(arguments)


def command_without_secrets(arguments: Sequence[str]) -> tuple[str, ...]:
    """The same number of arguments, with each secret replaced by `[secret]`."""
    programs = {argument.rpartition("/")[2] for argument in arguments}
    pairs = zip(["", *arguments], arguments, strict=False)
    return tuple(_argument_without_secrets(before, argument, programs) for before, argument in pairs)


def json_holds_secret(value: Any) -> bool:
    """As `holds_secret` for every key and text. Keys name their values, and a list may be a command."""
    if isinstance(value, Mapping):
        return any(
            holds_secret(str(key)) or is_secret_entry(str(key), item) or json_holds_secret(_checked_part(key, item))
            for key, item in value.items()
        )
    if isinstance(value, list | tuple):
        return command_holds_secret(_as_arguments(value)) or any(map(json_holds_secret, value))
    return isinstance(value, str) and holds_secret(value)


def json_without_secrets(value: Any) -> Any:
    """A copy of the same shape, with each secret replaced by `[secret]`."""
    if isinstance(value, Mapping):
        return {without_secrets(str(key)): _entry_without_secrets(str(key), item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        pairs = zip(value, command_without_secrets(_as_arguments(value)), strict=True)
        return [blanked if isinstance(item, str) else json_without_secrets(item) for item, blanked in pairs]
    return without_secrets(value) if isinstance(value, str) else value


def is_secret_entry(key: str, value: Any) -> bool:
    """Whether the key names a secret and the value is one, and not a column's name, a count or a sentence."""
    if not isinstance(value, str) or not _names_a_secret(key) or _STANDS_FOR_ONE.fullmatch(value):
        return False
    if re.search(rf"(?:{_PASSWORD})$", key, re.IGNORECASE):
        return " " not in value and value != key
    return _looks_made_up(value) or bool(_SCHEME_AND_KEY.fullmatch(value))


def looks_secret(name: str, value: str) -> bool:
    """A wider test, for a header, a query or a variable: there, a name such as `key` or `code` is enough."""
    return bool(_SECRET_WORD.search(name) or _SCHEME_AND_KEY.fullmatch(value) or _KNOWN_FORM.search(value))


def secret_spans(text: str) -> Iterator[tuple[int, int]]:
    """Where each secret starts and ends, in no order. Spans may overlap."""
    for match in _KNOWN_FORM.finditer(text):
        yield match.span()
    for place in (*_CERTAIN_PLACES, *_LIKELY_PLACES):
        for match in place.finditer(text):
            name = match.groupdict().get("name", "")
            if _INNOCENT_NAME.search(name) or _STANDS_FOR_ONE.fullmatch(match["secret"]):
                continue
            if place in _CERTAIN_PLACES or _looks_made_up(match["secret"]):
                yield match.span("secret")


def _names_a_secret(name: str) -> bool:
    return bool(re.fullmatch(_NAMED, name, re.IGNORECASE)) and not _INNOCENT_NAME.search(name)


def _looks_made_up(value: str) -> bool:
    """One word that is no word of a language, no number and no variable's name."""
    if len(value) < 6 or " " in value or not value.isascii() or _VARIABLE_NAME.fullmatch(value):
        return False
    if re.fullmatch(r"[\d.+-]+(?:[-_]?[a-z]+)*[.:]?", value) and len(value) < 16:  # such as 12-character
        return False
    return bool(re.search(r"\d|[A-Za-z]{20}", value)) or len(re.findall(r"[a-z][A-Z]", value)) >= 3


def _argument_without_secrets(before: str, argument: str, programs: set[str]) -> str:
    if _STANDS_FOR_ONE.fullmatch(argument) and not argument.startswith("-"):
        return without_secrets(argument)
    follows_a_flag = before.startswith("-") and not argument.startswith("-")
    if follows_a_flag and _names_a_secret(before) and argument != before.lstrip("-"):
        return BLANK
    if "sshpass" in programs and before == "-p":
        return BLANK
    if "curl" in programs and before in ("-u", "--user"):
        return without_secrets(f"curl -u {argument}").removeprefix("curl -u ")
    if programs & {"mysql", "mysqldump", "mariadb"} and argument.startswith("-p"):
        return without_secrets(f"mysql {argument}").removeprefix("mysql ")
    return without_secrets(argument)


def _as_arguments(items: Sequence[Any]) -> list[str]:
    return [item if isinstance(item, str) else "" for item in items]


def _checked_part(key: Any, value: Any) -> Any:
    """Under `headers_env`, a header's name leads to a variable's name, so the pair says nothing."""
    if key == "headers_env" and isinstance(value, Mapping):
        return list(value.values())
    return value


def _entry_without_secrets(key: str, value: Any) -> Any:
    if is_secret_entry(key, value):
        return BLANK
    if not json_holds_secret(_checked_part(key, value)):
        return value
    return json_without_secrets(value)
