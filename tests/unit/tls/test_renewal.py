"""Keyrings over the years, and certificate folders in every state that a swap can leave them in."""

import logging
from datetime import UTC, datetime, timedelta

import pytest
from click.testing import CliRunner
from cryptography import x509

from webhook.cli.main import main
from webhook.tls.contexts import Certificates
from webhook.tls.issuing import issue_ca, issue_serving, names_in, write_folder
from webhook.tls.keyring import read_keyring
from webhook.tls.renewal import Terms, first_keyring, renewed

DAY = timedelta(days=1)
NOW = datetime.now(UTC)
TERMS = Terms(("gpuwarden.gpuwarden.svc",), 90 * DAY)


def trusts(trusting, serving):
    issuers = {each.subject for each in x509.load_pem_x509_certificates(trusting.bundle)}
    return serving.serving.certificate.issuer in issuers


def test_ten_years_of_renewals_leave_no_gap():
    keyring, authorities = first_keyring(TERMS, NOW), set()
    for day in range(3650):
        now, before = NOW + day * DAY, keyring
        keyring = renewed(before, TERMS, now, settled=True)
        if keyring is not before:
            assert read_keyring(keyring.files()).files() == keyring.files()
            # A replica, or an API server, that is one step behind the others.
            assert trusts(before, keyring)
            assert trusts(keyring, before)
        expiry = keyring.serving.certificate.not_valid_after_utc
        assert now + 44 * DAY < expiry < keyring.ca.certificate.not_valid_after_utc
        assert keyring.bundle.count(b"BEGIN") <= 2
        authorities.add(keyring.ca.certificate)
    assert len(authorities) == 5


def test_no_step_of_a_ca_change_is_taken_before_the_last_has_settled():
    staged = renewed(first_keyring(TERMS, NOW), TERMS, NOW, settled=False, asked="ca")
    assert renewed(staged, TERMS, NOW, settled=False) is staged
    later = renewed(staged, TERMS, NOW + 60 * DAY, settled=False)
    assert later.serving.certificate != staged.serving.certificate
    assert (later.bundle, later.ca) == (staged.bundle, staged.ca)
    switched = renewed(staged, TERMS, NOW, settled=True)
    assert switched.ca == staged.next_ca
    assert renewed(switched, TERMS, NOW, settled=False) is switched
    assert renewed(switched, TERMS, NOW, settled=True).bundle == staged.next_ca.certificate_pem


@pytest.mark.parametrize("days", [100, 1000, 5000])
def test_a_cluster_that_was_off_gets_valid_certificates_in_one_step(days):
    now = NOW + days * DAY
    keyring = renewed(first_keyring(TERMS, NOW), TERMS, now, settled=False)
    assert all(each.certificate.not_valid_after_utc > now for each in (keyring.ca, keyring.serving))


def test_replicas_with_different_flags_do_not_undo_each_other():
    other = Terms(("another.name", "127.0.0.1"), 10 * DAY)
    keyring = first_keyring(TERMS, NOW)
    for terms in (other, TERMS):
        keyring = renewed(keyring, terms, NOW, settled=False)
    keyring = renewed(keyring, other, NOW, settled=False)
    assert all(renewed(keyring, terms, NOW, settled=False) is keyring for terms in (other, TERMS))
    assert names_in(keyring.serving.certificate) == [*TERMS.hosts, *other.hosts]


@pytest.mark.parametrize("name", ["ca.crt", "ca.key", "tls.crt", "tls.key"])
def test_a_keyring_with_a_missing_torn_or_foreign_part_is_not_used(name):
    files, foreign = (first_keyring(TERMS, NOW).files() for _ in range(2))
    assert read_keyring({key: value for key, value in files.items() if key != name}) is None
    assert read_keyring({**files, name: files[name][:100]}) is None
    assert read_keyring({**files, name: foreign[name]}) is None


CA = issue_ca(DAY)
OLD, NEW = (issue_serving(CA, ["localhost"], DAY) for _ in range(2))


def pair(serving):
    return {"tls.crt": serving.certificate_pem, "tls.key": serving.key_pem}


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"tls.crt": NEW.certificate_pem}, "matches tls.key"),
        ({"tls.key": NEW.key_pem}, "matches tls.key"),
        ({**pair(NEW), "tls.crt": NEW.certificate_pem[:300]}, "matches tls.key"),
        ({**pair(NEW), "tls.key": b""}, "matches tls.key"),
        ({"ca.crt": CA.certificate_pem[:300]}, "holds no usable PEM"),
        ({"ca.crt": issue_ca(DAY).certificate_pem}, "not valid under ca.crt"),
        (pair(issue_serving(CA, ["localhost"], DAY, now=NOW - 2 * DAY)), "has expired"),
        (pair(issue_serving(CA, ["localhost"], DAY, now=NOW + DAY)), "not yet valid"),
        (pair(CA), "no subject alternative name"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_files_keep_the_last_good_pair(tmp_path, caplog, files, cause):
    write_folder(tmp_path, CA.certificate_pem, OLD)
    certificates = Certificates(tmp_path)
    for name, content in files.items():
        (tmp_path / name).write_bytes(content)
    with caplog.at_level(logging.WARNING):
        certificates.refresh()
        certificates.refresh()
    assert (certificates.current.certificate, certificates.current.fault()) == (OLD.certificate, "")
    assert cause in certificates.error
    assert len(caplog.records) == 1
    assert "PRIVATE KEY" not in caplog.text
    certificates.replace(CA.certificate_pem, NEW)
    assert (certificates.current.certificate, certificates.error) == (NEW.certificate, "")


def test_files_saved_on_windows_and_without_a_ca_load(tmp_path):
    for name, content in pair(OLD).items():
        (tmp_path / name).write_bytes(b"\xef\xbb\xbf" + content.replace(b"\n", b"\r\n"))
    credentials = Certificates(tmp_path).current
    assert (credentials.certificate, credentials.fault()) == (OLD.certificate, "")


def test_a_pair_that_replicas_could_never_verify_can_still_be_replaced(tmp_path):
    unrelated = issue_ca(DAY).certificate_pem
    write_folder(tmp_path, unrelated, OLD)
    certificates = Certificates(tmp_path)
    certificates.replace(unrelated, NEW)
    assert certificates.current.certificate == NEW.certificate


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--cert-secret=keys"], "--cert-secret and --cert-host go together"),
        (["--cert-secret=keys", "--cert-host=https://name"], "leave out any scheme and port"),
        (["--cert-secret=keys", "--cert-host=name"], "needs a live cluster"),
        (["--cert-lifetime=90"], "such as 90d"),
        (["--cert-lifetime=9s"], "from 10s to 825d"),
    ],
)
def test_serve_names_a_wrong_certificate_flag(flags, message):
    result = CliRunner().invoke(main, ["serve", "--policy=policies", "--cluster=examples/cluster", *flags])
    assert (result.exit_code, message in result.output) == (2, True), result.output
