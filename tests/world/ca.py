"""A certificate authority that only the world trusts."""

import datetime
import ipaddress
import shutil
import ssl
import subprocess
from dataclasses import dataclass
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

PEM = serialization.Encoding.PEM
KEY_USES = (
    "digital_signature content_commitment key_encipherment data_encipherment key_agreement key_cert_sign crl_sign "
    "encipher_only decipher_only"
).split()


@dataclass(frozen=True)
class Certificate:
    cert: Path
    key: Path

    def context(self) -> ssl.SSLContext:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(self.cert, self.key)
        context.set_alpn_protocols(["http/1.1"])
        return context


def general_name(name: str) -> x509.GeneralName:
    try:
        return x509.IPAddress(ipaddress.ip_address(name))
    except ValueError:
        return x509.DNSName(name)


def common_name(text: str) -> x509.Name:
    return x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, text[:64])])


class Authority:
    """`file` holds its certificate. Nothing trusts a new one."""

    def __init__(self, folder: Path) -> None:
        folder.mkdir(parents=True)
        self.folder, self.file = folder, folder / "ca.pem"
        self.key = ec.generate_private_key(ec.SECP256R1())
        self.name = common_name(f"Test world {folder.name}")
        self.file.write_bytes(self.sign(self.begin(self.name, self.key, days=30)))

    def begin(self, subject: x509.Name, key: ec.EllipticCurvePrivateKey, days: int) -> x509.CertificateBuilder:
        now, is_ca = datetime.datetime.now(datetime.timezone.utc), key is self.key
        use = "key_cert_sign" if is_ca else "digital_signature"
        return (
            x509.CertificateBuilder(self.name, subject, key.public_key(), x509.random_serial_number())
            .not_valid_before(now - datetime.timedelta(days=2))
            .not_valid_after(now + datetime.timedelta(days=days))
            .add_extension(x509.BasicConstraints(ca=is_ca, path_length=None), critical=True)
            .add_extension(x509.KeyUsage(**{name: name == use for name in KEY_USES}), critical=True)
            .add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), critical=False)
            .add_extension(x509.AuthorityKeyIdentifier.from_issuer_public_key(self.key.public_key()), critical=False)
        )

    def sign(self, builder: x509.CertificateBuilder) -> bytes:
        return builder.sign(self.key, hashes.SHA256()).public_bytes(PEM)

    def issue(self, *names: str, expired: bool = False) -> Certificate:
        key = ec.generate_private_key(ec.SECP256R1())
        builder = (
            self.begin(common_name(names[0]), key, days=-1 if expired else 30)
            .add_extension(x509.SubjectAlternativeName(map(general_name, names)), critical=False)
            .add_extension(x509.ExtendedKeyUsage([x509.ExtendedKeyUsageOID.SERVER_AUTH]), critical=False)
        )
        stem = self.folder / f"{x509.random_serial_number():x}"
        issued = Certificate(stem.with_suffix(".pem"), stem.with_suffix(".key"))
        issued.cert.write_bytes(self.sign(builder))
        issued.key.write_bytes(key.private_bytes(PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()))
        return issued

    def make_store(self, store: Path) -> Path:
        """A copy of /etc/ssl/certs in which this authority is one more root, world.pem."""
        shutil.copytree("/etc/ssl/certs", store, symlinks=True)
        shutil.copy(self.file, store / "world.pem")
        digest = subprocess.check_output(["openssl", "x509", "-hash", "-noout", "-in", self.file], text=True)
        (store / f"{digest.strip()}.0").symlink_to("world.pem")
        bundle = store / "ca-certificates.crt"
        roots = bundle.read_bytes()
        bundle.unlink()
        bundle.write_bytes(roots + self.file.read_bytes())
        return store
