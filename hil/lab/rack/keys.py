"""The rack's SSH login key and its BMCs' certificate, made anew for each lab."""

import datetime
import ipaddress
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from hil.files import write_durably
from hil.lab.rack.node import BMC_ADDRESS

LOGIN_KEY = "id_ecdsa"
CERTIFICATE = "bmc.crt"
TLS_KEY = "bmc.key"


def write_login_key(path: Path) -> str:
    """Write a new login key, and return its public half.

    It is ECDSA, which works with every paramiko and every Dropbear.
    """
    public = _write_key(path, serialization.PrivateFormat.OpenSSH).public_key()
    return public.public_bytes(
        serialization.Encoding.OpenSSH, serialization.PublicFormat.OpenSSH
    ).decode()


def write_certificate(directory: Path) -> None:
    """Write a self-signed certificate for the BMCs' address, and its key."""
    key = _write_key(directory / TLS_KEY, serialization.PrivateFormat.PKCS8)
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "virtual BMC")])
    address = x509.IPAddress(ipaddress.ip_address(BMC_ADDRESS))
    yesterday = datetime.datetime.now(datetime.timezone.utc) - datetime.timedelta(days=1)
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), x509.random_serial_number())
        .not_valid_before(yesterday)
        .not_valid_after(yesterday + datetime.timedelta(days=365))
        .add_extension(x509.SubjectAlternativeName([address]), critical=False)
        .sign(key, hashes.SHA256())
    )
    (directory / CERTIFICATE).write_bytes(certificate.public_bytes(serialization.Encoding.PEM))


def _write_key(path: Path, layout: serialization.PrivateFormat) -> ec.EllipticCurvePrivateKey:
    key = ec.generate_private_key(ec.SECP256R1())
    plain = serialization.NoEncryption()
    write_durably(path, key.private_bytes(serialization.Encoding.PEM, layout, plain))
    return key
