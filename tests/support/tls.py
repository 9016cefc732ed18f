"""Self-signed certificates for the tests' own servers."""

import ssl
import subprocess

from tests.support.services import require_program


class Certificate:
    """Valid for 127.0.0.1 only. A client trusts it by loading `path`."""

    def __init__(self, folder):
        self.path, self.key = folder / "certificate.pem", folder / "key.pem"
        command = [require_program("openssl"), "req", "-x509", "-nodes", "-days", "2", "-subj", "/CN=test"]
        command += ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256"]
        command += ["-addext", "subjectAltName=IP:127.0.0.1", "-out", self.path, "-keyout", self.key]
        subprocess.run(command, check=True, capture_output=True)

    def server_context(self):
        context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        context.load_cert_chain(self.path, self.key)
        return context

    def client_context(self):
        return ssl.create_default_context(cafile=self.path)
