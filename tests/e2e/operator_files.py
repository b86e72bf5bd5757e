"""Makes what an operator gives a server: certificates, and folders that change as volumes do."""

import itertools
import shutil
import subprocess
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

_OPENSSL = shutil.which("openssl") or Path(sys.executable).with_name("openssl")
_serials = itertools.count(1)


def openssl(*arguments: object, text: bytes = b"") -> bytes:
    command = [_OPENSSL, *map(str, arguments)]
    return subprocess.run(command, input=text, stdout=subprocess.PIPE, check=True).stdout


@dataclass(frozen=True)
class Identity:
    cert: Path
    key: Path


def make_identity(
    folder: Path, issuer: Identity | None = None, is_authority: bool = False, curve: str = "P-256"
) -> Identity:
    """A certificate for 127.0.0.1, or an authority. Without an issuer, it signs itself."""
    name = f"identity-{next(_serials)}"
    made = Identity(folder / f"{name}.crt", folder / f"{name}.key")
    arguments = ["req", "-x509", "-config", "/dev/null", "-subj", f"/CN={name}", "-days", 2]
    arguments += ["-newkey", "ec", "-pkeyopt", f"ec_paramgen_curve:{curve}", "-noenc"]
    arguments += ["-addext", f"basicConstraints=critical,CA:{str(is_authority).upper()}"]
    arguments += ["-addext", "subjectAltName=IP:127.0.0.1", "-out", made.cert, "-keyout", made.key]
    if issuer is not None:
        arguments += ["-CA", issuer.cert, "-CAkey", issuer.key]
    openssl(*arguments)
    return made


def make_expired(identity: Identity, issuer: Identity) -> bytes:
    """The same certificate, with a time that ended long ago."""
    folder = identity.cert.with_suffix(".ca")
    folder.mkdir()
    (folder / "index").touch()
    (folder / "config").write_text(
        f"[ca]\ndefault_ca=it\n[it]\ndatabase={folder}/index\nnew_certs_dir={folder}\n"
        "rand_serial=yes\ndefault_md=sha256\npolicy=any\n[any]\ncommonName=supplied\n"
    )
    arguments = ["ca", "-batch", "-notext", "-config", folder / "config", "-ss_cert", identity.cert]
    arguments += ["-startdate", "20200101000000Z", "-enddate", "20200102000000Z"]
    return openssl(*arguments, "-cert", issuer.cert, "-keyfile", issuer.key)


class Volume:
    """A folder that changes as the kubelet changes a Secret's: by swapping the link ..data."""

    def __init__(self, path: Path, files: Mapping[str, bytes]) -> None:
        self.path = path
        self._files: dict[str, bytes] = {}
        self._folder: Path | None = None
        path.mkdir()
        self.update(files)

    def update(self, changes: Mapping[str, bytes | None]) -> None:
        """None removes a file."""
        merged = {**self._files, **changes}
        files = {name: content for name, content in merged.items() if content is not None}
        folder = self.path / f"..{next(_serials)}"
        folder.mkdir()
        for name, content in files.items():
            (folder / name).write_bytes(content)
        (self.path / "..data_tmp").symlink_to(folder.name)
        (self.path / "..data_tmp").replace(self.path / "..data")
        for name in files.keys() - self._files.keys():
            (self.path / name).symlink_to(f"..data/{name}")
        for name in self._files.keys() - files.keys():
            (self.path / name).unlink()
        if self._folder is not None:
            shutil.rmtree(self._folder)
        self._files, self._folder = files, folder
