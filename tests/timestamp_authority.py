"""An RFC 3161 authority on loopback: `openssl ts` behind HTTP, with a root of its own."""

import subprocess
import threading
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, HTTPServer

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

PEM = serialization.Encoding.PEM


def _certificate(name, key, issuer, issuer_key, extension, seconds):
    now = datetime.now(UTC)
    subject = x509.Name.from_rfc4514_string(f"CN={name}")
    return (
        x509.CertificateBuilder(
            issuer.subject if issuer else subject,
            subject,
            key.public_key(),
            x509.random_serial_number(),
            now - timedelta(days=1),
            now + timedelta(seconds=seconds),
        )
        .add_extension(extension, critical=True)
        .sign(issuer_key, hashes.SHA256())
    )


class Authority:
    """With `chain`, its responses hold the root after its own certificate, which is not DER's order."""

    def __init__(self, folder, *, chain=False, seconds=3600):
        folder.mkdir()
        self.folder, self.root = folder, folder / "root.pem"
        self.tamper = lambda response: response
        root_key, key = ec.generate_private_key(ec.SECP256R1()), ec.generate_private_key(ec.SECP256R1())
        root = _certificate("Root", root_key, None, root_key, x509.BasicConstraints(True, None), 3600)
        stamping = x509.ExtendedKeyUsage([x509.ExtendedKeyUsageOID.TIME_STAMPING])
        own = _certificate("Timestamps for the tests", key, root, root_key, stamping, seconds)
        self.root.write_bytes(root.public_bytes(PEM))
        (folder / "own.pem").write_bytes(own.public_bytes(PEM))
        secret = key.private_bytes(PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
        (folder / "own.key").write_bytes(secret)
        (folder / "serial").write_text("01\n")
        (folder / "tsa.cnf").write_text(
            "[tsa]\ndefault_tsa = own\n[own]\nserial = serial\nsigner_cert = own.pem\nsigner_key = own.key\n"
            "signer_digest = sha256\ndefault_policy = 1.2.3.4\ndigests = sha256, sha512\n"
            + ("certs = root.pem\n" if chain else "")
        )

    def answer(self, request):
        (self.folder / "request").write_bytes(request)
        command = ["openssl", "ts", "-reply", "-config", "tsa.cnf", "-queryfile", "request"]
        return subprocess.run(command, cwd=self.folder, capture_output=True, check=True).stdout

    def stamp(self, data, digest="-sha256"):
        query = ["openssl", "ts", "-query", digest, "-cert"]
        return self.answer(subprocess.run(query, input=data, capture_output=True, check=True).stdout)

    def __enter__(self):
        self._server = HTTPServer(("127.0.0.1", 0), _Handler)
        self._server.authority = self
        self.url = f"http://127.0.0.1:{self._server.server_port}/"
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_POST(self):
        authority = self.server.authority
        if self.path != "/" or self.headers["Content-Type"] != "application/timestamp-query":
            self.send_error(404)
            return
        body = authority.tamper(authority.answer(self.rfile.read(int(self.headers["Content-Length"]))))
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)
