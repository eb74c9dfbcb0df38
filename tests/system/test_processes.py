from trigpoint.system.processes import PREFECT_TOKEN_PREFIX, users_variables


def test_a_users_command_gets_their_own_prefect_login_and_none_of_our_tokens(monkeypatch):
    own = {"PREFECT_API_URL": "http://prefect.test/api", "PREFECT_API_AUTH_STRING": "me:mine"}
    for name, value in own.items():
        monkeypatch.setenv(name, value)
    assert own.items() <= users_variables().items()

    monkeypatch.setenv("PREFECT_API_AUTH_STRING", f"{PREFECT_TOKEN_PREFIX}ours")
    monkeypatch.setenv("TRIGPOINT_UI_TOKEN", "ours")
    assert not {*own, "TRIGPOINT_UI_TOKEN"} & users_variables().keys()
