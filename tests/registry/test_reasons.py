import pytest

from trigpoint.core.errors import InputError
from trigpoint.registry.store import stated


def test_a_reason_may_speak_of_a_password_and_not_hold_one():
    assert stated("The password was changed.") == "The password was changed."
    with pytest.raises(InputError, match="holds a secret") as refusal:
        stated("Checked against postgresql://etl:swordfish@db/prod")
    assert "swordfish" not in str(refusal.value)
