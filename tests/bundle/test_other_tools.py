"""Other people's tools accept a bundle, and reject a changed one."""

import base64
import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import bagit
import pytest
from google.protobuf import json_format
from in_toto_attestation.v1.statement import Statement
from in_toto_attestation.v1.statement_pb2 import Statement as StatementMessage
from securesystemslib.dsse import Envelope
from securesystemslib.exceptions import VerificationError
from securesystemslib.signer import SSlibKey

from benchseal.format.files import file_sha256
from benchseal.signing.keys import public_pem
from tests.forgery import KEY, OTHER_KEY, PUBLIC, edit_json

RECIPES = {"benchseal": (), "sha256sum": ("sha256sum", "jq", "openssl"), "cosign": ("cosign", "sha256sum")}


def envelope_of(bag):
    return json.loads(next(bag.glob("signatures/*")).read_bytes())["dsseEnvelope"]


def change_a_file(bag):
    edit_json(bag / "data/anchors/summary.json", lambda summary: summary.update(passed=3))


def change_a_file_and_the_manifests(bag):
    change_a_file(bag)
    for manifest in (bag / "manifest-sha256.txt", bag / "tagmanifest-sha256.txt"):
        names = [line[66:] for line in manifest.read_text().splitlines()]
        manifest.write_text("".join(f"{file_sha256(bag / name)}  {name}\n" for name in names))


def trust_another_key(bag):
    (bag.parent / "signer.pub").write_text(public_pem(OTHER_KEY))


def follow(recipe, bag):
    if missing := [tool for tool in RECIPES[recipe] if not shutil.which(tool)]:
        pytest.skip(f"needs {', '.join(missing)}")
    scripts = re.findall(r"```sh\n(.*?)```", (bag / "VERIFY.md").read_text(), re.DOTALL)
    script = dict(zip(RECIPES, scripts, strict=True))[recipe]
    variables = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    return subprocess.run(["sh", "-c", script], cwd=bag, env=variables, capture_output=True, text=True)


@pytest.mark.parametrize("recipe", RECIPES)
def test_the_commands_in_verify_md_accept_a_bundle(bag, recipe):
    done = follow(recipe, bag)
    assert done.returncode == 0, done


@pytest.mark.parametrize("recipe", RECIPES)
@pytest.mark.parametrize("damage", [change_a_file, change_a_file_and_the_manifests, trust_another_key])
def test_the_commands_in_verify_md_reject_a_changed_one(bag, recipe, damage):
    damage(bag)
    assert follow(recipe, bag).returncode != 0


def test_standard_tools_take_any_sealed_name_and_find_an_added_file(own_bag):
    (own_bag.parent / "signer.pub").write_text(public_pem(KEY))
    (own_bag / ".DS_Store").touch()
    assert follow("sha256sum", own_bag).stdout.endswith("intact\n")
    assert bagit.Bag(str(own_bag)).is_valid()
    (own_bag / "added").touch()
    assert follow("sha256sum", own_bag).returncode != 0


def test_bagit(bag):
    assert bagit.Bag(str(bag)).is_valid()
    change_a_file(bag)
    assert not bagit.Bag(str(bag)).is_valid()


def test_securesystemslib(bag):
    key = SSlibKey.from_crypto(KEY.public_key(), keyid=PUBLIC)
    envelope = Envelope.from_dict(envelope_of(bag))
    assert list(envelope.verify([key], 1)) == [PUBLIC]
    envelope.payload = envelope.payload.replace(b'"run"', b'"files"')
    with pytest.raises(VerificationError):
        envelope.verify([key], 1)


def test_in_toto_attestation(bag):
    message = json_format.Parse(base64.b64decode(envelope_of(bag)["payload"]), StatementMessage())
    Statement.copy_from_pb(message).validate()

    def matching():
        return [subject.digest["sha256"] == file_sha256(bag / subject.name) for subject in message.subject]

    assert matching() == [True, True]
    change_a_file_and_the_manifests(bag)
    assert matching() == [False, False]
    message.ClearField("subject")
    with pytest.raises(ValueError, match="subject"):
        Statement.copy_from_pb(message).validate()
