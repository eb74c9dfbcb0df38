import base64
import hashlib
import json
import zipfile

import pytest
import rfc8785
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

from tests.registry.scenes import OUTCOMES, TRANSCRIPT, in_a_folder, run, wipe
from trigpoint.core.shape import digest
from trigpoint.registry.bundles import manifest as bundle_format
from trigpoint.registry.log.keys import SigningKey, signing_key


@pytest.fixture
def bundle(told, story, trigpoint, tmp_path):
    def export(*options, record=story.second):
        trigpoint("export", record.id, "--format", "bundle", "--out", "b.zip", *options)
        return tmp_path / "b.zip"

    return export


def members(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def rewrite(path, change):
    files = members(path)
    manifest = json.loads(files["bundle.json"])
    change(files, manifest)
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in (files | {"bundle.json": json.dumps(manifest)}).items():
            archive.writestr(name, content)


def without(**wanted):
    def change(files, manifest):
        for entry in [each for each in manifest["events"] if wanted.items() <= json.loads(each["event"]).items()]:
            manifest["events"].remove(entry)
            files.pop(
                f"records/{json.loads(entry['event'])['body'].get('digest')}.json", 0
            ) if "record" in wanted else 0

    return change


@in_a_folder
def test_a_number_too_large_to_sign_is_refused(bundle, trigpoint, tmp_path):
    path = bundle()
    kept = json.loads(members(path)["bundle.json"])["checkpoint"] | {"size": 2**70}
    (tmp_path / "kept.json").write_text(json.dumps(kept))
    assert "is not a checkpoint" in trigpoint("verify", path, "--checkpoint", "kept.json", expect=2).err
    rewrite(path, lambda files, manifest: manifest["checkpoint"].update(head_count=2**70))
    assert "is damaged, or is not a bundle" in trigpoint("verify", path, expect=2).err


def test_a_bundle_verifies_and_reads_with_no_registry(bundle, told, story, trigpoint):
    path = bundle()
    wipe(told)
    trigpoint("verify", path, "--key", signing_key().key_id, "--deep")
    assert "nothing here is signed" in trigpoint("verify", path, "--key", SigningKey().key_id, expect=1).out

    def read(*arguments):
        return json.loads(trigpoint(*arguments, "--registry", path, "--json").out)

    assert read("show")["record"]["id"] == story.second.id
    assert read("diff")["baseline"] == story.first.id
    assert [each["id"] for each in read("history")] == [story.first.id, story.second.id]
    assert read("query", "SELECT reviewer FROM reviews") == [{"reviewer": "counsel"}]
    assert "can only be read" in trigpoint("gate", "--registry", path, expect=2).err


def test_a_bundle_shows_no_other_model_and_transcripts_only_on_request(bundle, story):
    content = b"".join(members(bundle("--history")).values())
    assert story.third.id.encode() in content
    for private in (b"secret-model", story.other.id.encode(), b"of the other model", TRANSCRIPT):
        assert private not in content
    assert TRANSCRIPT in members(bundle("--transcripts")).values()


def test_a_history_bundle_with_one_run_taken_out_is_caught(bundle, story, trigpoint):
    for run_id in (story.third.id, story.abandoned.id):
        path = bundle("--history")
        assert "whole history" in trigpoint("verify", path).out
        rewrite(path, without(record=run_id))
        assert "missing" in trigpoint("verify", path, expect=1).out


def edit(prefix, old, new):
    def change(files, manifest):
        name = next(name for name in files if name.startswith(prefix) and old in files[name])
        files[name] = files[name].replace(old, new)

    return change


@pytest.mark.parametrize(
    ("change", "named"),
    [
        (without(kind="waiver"), "one is missing"),
        (without(kind="baseline"), "one is missing"),
        (edit("records/", b'"value":0.9', b'"value":0.99'), "was changed"),
        (edit("artifacts/", OUTCOMES, b"\x01\x01\x01"), "was changed"),
        (lambda files, manifest: files.pop(f"artifacts/{digest(OUTCOMES)}"), "is missing"),
        (lambda files, manifest: manifest.update(history=True), "is missing"),
        (lambda files, manifest: manifest["checkpoint"].update(time="2020-01-01T00:00:00Z"), "signature"),
    ],
)
@in_a_folder
def test_an_altered_bundle_is_caught_and_not_read(bundle, trigpoint, change, named):
    rewrite(path := bundle("--for-gating"), change)
    assert named in trigpoint("verify", path, expect=1).out
    assert named in trigpoint("show", "--registry", path, expect=4).err


def test_a_bundle_is_held_against_a_kept_checkpoint(bundle, told, trigpoint, tmp_path):
    (tmp_path / "before.json").write_text(trigpoint("checkpoint").out)
    run(told)
    path = bundle()
    run(told)
    (tmp_path / "after.json").write_text(trigpoint("checkpoint").out)
    trigpoint("verify", path, "--checkpoint", "before.json")
    assert "older copy" in trigpoint("verify", path, "--checkpoint", "after.json", expect=1).out


@pytest.mark.parametrize(
    ("damage", "named"),
    [
        (lambda path: path.write_bytes(path.read_bytes()[:900]), "damaged"),
        (lambda path: path.write_bytes(b""), "damaged"),
        (lambda path: rewrite(path, lambda files, _: files.update({"../escaped": b"x"})), "not a bundle"),
        (lambda path: rewrite(path, lambda files, _: files.update({"leaves.bin": bytes(2 << 20)})), "too large"),
        (lambda path: rewrite(path, lambda _, manifest: manifest.update(format=3)), "Upgrade"),
    ],
)
@in_a_folder
def test_a_damaged_or_oversized_bundle_is_refused_and_nothing_is_written(
    bundle, trigpoint, tmp_path, monkeypatch, damage, named
):
    damage(path := bundle())
    monkeypatch.setattr(bundle_format, "LARGEST_JSON", 1 << 20)
    before = set(tmp_path.rglob("*")) | set(tmp_path.parent.iterdir())
    assert named in trigpoint("verify", path, expect=2).err
    assert set(tmp_path.rglob("*")) | set(tmp_path.parent.iterdir()) == before


def test_a_verifier_written_from_the_documented_format_accepts_a_bundle(bundle):
    """The steps of docs/bundles.md, with none of Trigpoint's code."""

    def sha(*parts):
        return hashlib.sha256(b"".join(parts)).digest()

    def root(leaf, index, size, path):
        if size == 1:
            assert not path
            return leaf
        half, sibling = 1 << (size - 1).bit_length() - 1, bytes.fromhex(path[-1])
        if index < half:
            return sha(b"\1", root(leaf, index, half, path[:-1]), sibling)
        return sha(b"\1", sibling, root(leaf, index - half, size - half, path[:-1]))

    files = members(bundle("--history"))
    manifest = json.loads(files["bundle.json"])
    checkpoint, first = manifest["checkpoint"], manifest["events"][0]["event"]
    public = base64.b64decode(json.loads(first)["body"]["public_key"])
    key, signature = Ed25519PublicKey.from_public_bytes(public), base64.b64decode(checkpoint.pop("signature"))
    key.verify(signature, b"trigpoint checkpoint\n" + rfc8785.dumps(checkpoint))
    assert (checkpoint["key"], checkpoint["registry"]) == (sha(public).hex(), sha(b"\0", first.encode()).hex())
    chains = {}
    for entry in manifest["events"]:
        data, event = entry["event"].encode(), json.loads(entry["event"])
        key.verify(base64.b64decode(entry["signature"]), b"trigpoint event\n" + data)
        assert root(sha(b"\0", data), event["seq"], checkpoint["size"], entry["proof"]).hex() == checkpoint["root"]
        chains[event["model"]] = sha(chains.get(event["model"], bytes(32)), sha(b"\0", data))
        if event["kind"] == "record":
            assert sha(files[f"records/{event['body']['digest']}.json"]).hex() == event["body"]["digest"]
    for proven in (manifest["keys_head"], manifest["model_head"]):
        leaf = sha(b"\0", rfc8785.dumps(proven["head"]))
        assert root(leaf, proven["index"], checkpoint["head_count"], proven["proof"]).hex() == checkpoint["heads"]
        assert chains[proven["head"]["model"]].hex() == proven["head"]["events"]


@pytest.mark.parametrize("options", [(), ("--flips",)])
def test_a_diff_that_needs_the_per_row_numbers_names_their_flag(bundle, story, trigpoint, options):
    refusal = trigpoint("diff", story.first.id, story.second.id, *options, "--registry", bundle(), expect=2)
    assert "--for-gating" in refusal.err
