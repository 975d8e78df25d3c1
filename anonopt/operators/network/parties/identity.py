"""A party's key and certificate. No authority signs it: a study lists those that it trusts."""

from __future__ import annotations

import re
import secrets
import ssl
from datetime import UTC, datetime, timedelta
from pathlib import Path

from anonopt.errors import InputError
from anonopt.storage.checksums import text_checksum
from anonopt.storage.durable import write_whole

NAME = r"[A-Za-z0-9][\w-]{0,39}"
_CERTIFICATE = re.compile(r"-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----")
_MOST_BYTES = 100_000
_VALID_DAYS = 5 * 365


def make_identity(name: str, folder: Path) -> str:
    """Write `NAME.key`, which is secret, and `NAME.crt`. Returns the certificate."""
    from cryptography import x509
    from cryptography.hazmat.primitives import hashes, serialization
    from cryptography.hazmat.primitives.asymmetric import ec

    if not re.fullmatch(NAME, name, re.ASCII):
        raise InputError(f"A party's name has up to 40 letters, digits, - and _; {name!r} has not.")
    if (file := folder / f"{name}.key").exists():
        raise InputError(f"{file} exists, and a key is never overwritten.")
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    # TLS looks a certificate up by its subject, so no two may share one.
    common_name = x509.NameAttribute(x509.NameOID.COMMON_NAME, f"{name} {secrets.token_hex(8)}")
    subject, serial = x509.Name([common_name]), x509.random_serial_number()
    valid = now - timedelta(days=1), now + timedelta(days=_VALID_DAYS)
    certificate = (
        x509.CertificateBuilder(subject, subject, key.public_key(), serial, *valid)
        .add_extension(x509.BasicConstraints(ca=False, path_length=None), critical=True)
        .sign(key, hashes.SHA256())
        .public_bytes(serialization.Encoding.PEM)
        .decode()
    )
    form = serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8
    secret = key.private_bytes(*form, serialization.NoEncryption()).decode()
    folder.mkdir(parents=True, exist_ok=True)
    write_whole(file, secret + certificate)
    file.with_suffix(".crt").write_text(certificate, encoding="ascii")
    return read_certificate(file)


def read_certificate(path: Path) -> str:
    """The certificate in a `.crt` or a `.key` file, in its one standard spelling."""
    with path.open("rb") as file:
        text = file.read(_MOST_BYTES).decode("ascii", "replace")
    try:
        return standard(text)
    except ValueError:
        raise InputError(
            f"{path} holds no certificate. Make one with `anonopt network key`."
        ) from None


def fingerprint(certificate: str) -> str:
    """Long enough that nobody can make another certificate to match it."""
    return text_checksum(certificate)[:32]


def standard(text: str) -> str:
    """Raises ValueError unless the text holds a certificate that TLS can load."""
    if not (found := _CERTIFICATE.search(text)):
        raise ValueError("it is not a certificate")
    pem = ssl.DER_cert_to_PEM_cert(ssl.PEM_cert_to_DER_cert(found[0]))
    try:
        ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(cadata=pem)
    except ssl.SSLError:
        raise ValueError("the certificate is damaged") from None
    return pem


def tls_context(key: Path, trusted: str, *, serves: bool) -> ssl.SSLContext:
    """Both ends must show one of the `trusted` certificates. Host names play no part."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER if serves else ssl.PROTOCOL_TLS_CLIENT)
    context.minimum_version, context.check_hostname = ssl.TLSVersion.TLSv1_3, False
    context.verify_mode = ssl.CERT_REQUIRED
    context.load_verify_locations(cadata=trusted)
    try:
        context.load_cert_chain(key, password=b"")
    except ssl.SSLError:
        raise InputError(f"{key} is not a party's key. Name the .key file, not the .crt.") from None
    return context
