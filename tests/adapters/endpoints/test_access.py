import pytest
from pydantic import ValidationError

from trigpoint.adapters.endpoints.access import default_key_file, read_access
from trigpoint.adapters.endpoints.settings import Endpoint
from trigpoint.core.errors import SettingError

KEY = "sk-planted0123456789abcdefghij"
URL = "http://127.0.0.1:8000/v1"


def endpoint(**settings):
    return Endpoint.model_validate({"url": URL, "model": "m"} | settings)


@pytest.mark.parametrize(
    "settings",
    [
        {"url": f"http://me:{KEY}@127.0.0.1/v1"},
        {"url": f"{URL}?api_key={KEY}"},
        {"url": f"{URL}?code=abc"},
        {"url": f"{URL}/{KEY}"},
        {"headers": {"Authorization": "anything"}},
        {"headers": {"X-Api-Key": "anything"}},
        {"headers": {"X-Team": f"Bearer {KEY}"}},
        {"api_key_env": KEY},
        {"api_key_env": "a1b2c3d4e5f6a7b8c9d0e1f2a3b4c5d6"},
        {"api_key_file": KEY},
        {"headers_env": {"X-Token": KEY}},
        {"url": None, "url_env": f"{URL}?key={KEY}"},
    ],
)
def test_a_secret_typed_into_the_plan_is_refused_and_not_repeated(settings):
    with pytest.raises(ValidationError) as refusal:
        endpoint(**settings)
    message = refusal.value.errors()[0]["msg"]
    assert KEY not in message
    assert "secret does not belong" in message or "not its value" in message


def test_what_is_no_secret_is_accepted():
    given = endpoint(url=f"{URL}?api-version=2024-10-21", headers={"X-Max-Tokens": 5}, api_key_env="OPENAI_API_KEY_2")
    assert given.headers == {"X-Max-Tokens": "5"}


@pytest.mark.parametrize("url", ["127.0.0.1:8000", "file:///tmp/x", "http://", "http://127.0.0.1:port", "${URL}"])
def test_an_address_that_is_not_http_is_refused(url):
    with pytest.raises(ValidationError, match="not an http or https URL"):
        endpoint(url=url)


@pytest.mark.parametrize("content", [f"{KEY}\n".encode(), f"\ufeff{KEY}\r\n".encode(), f"{KEY}\r\n".encode("utf-16")])
def test_a_key_file_is_read_as_people_save_it(tmp_path, content):
    (tmp_path / "key").write_bytes(content)
    access = read_access(endpoint(api_key_file="key"), tmp_path)
    assert access.headers == {"Authorization": f"Bearer {KEY}"}
    assert KEY not in repr(access)


def test_the_default_key_file_serves_its_own_host_and_port_only(tmp_path, monkeypatch):
    monkeypatch.setenv("TRIGPOINT_CONFIG", str(tmp_path))
    assert default_key_file(URL) == tmp_path / "api-keys" / "127.0.0.1_8000"
    default_key_file(URL).parent.mkdir()
    default_key_file(URL).write_text(KEY)
    assert read_access(endpoint(api_key_header="api-key"), tmp_path).headers == {"api-key": KEY}
    assert read_access(endpoint(url="http://127.0.0.1:8001/v1"), tmp_path).headers == {}


def test_a_url_from_the_environment_is_shown_without_its_path_or_secrets(tmp_path, monkeypatch):
    monkeypatch.setenv("PREVIEW", f"http://me:password1@127.0.0.1:8000/hook/abc?token={KEY}")
    access = read_access(endpoint(url=None, url_env="PREVIEW"), tmp_path)
    assert access.place == "http://127.0.0.1:8000"
    assert {KEY, "password1"} <= set(access.secrets)


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        ({"api_key_env": "NOT_SET_ANYWHERE"}, "NOT_SET_ANYWHERE is not set"),
        ({"api_key_file": "absent"}, "absent cannot be read"),
        ({"api_key_file": "two-lines"}, "must hold one line"),
    ],
)
def test_a_missing_or_malformed_key_names_its_setting(tmp_path, settings, said):
    (tmp_path / "two-lines").write_text(f"# mine\n{KEY}")
    with pytest.raises(SettingError, match=said) as refusal:
        read_access(endpoint(**settings), tmp_path, "judge")
    assert refusal.value.path == ("judge", *settings)
