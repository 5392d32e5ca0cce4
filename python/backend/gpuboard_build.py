"""Builds gpuboard's wheel, as a PEP 517 backend that needs only the standard library.

The binary is one of the wheel's scripts, so installers put it on the path as it is.
The platform is the one that Go builds for: GOOS, GOARCH and CC choose another.
"""

from __future__ import annotations

import base64
import hashlib
import io
import json
import os
import platform
import re
import shlex
import shutil
import stat
import subprocess
import sys
import tarfile
import tempfile
import zipfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]

METADATA = """\
Metadata-Version: 2.1
Name: gpuboard
Version: {version}
Summary: Put a training job's GPUs in TensorBoard, and see where GPU time was lost
Requires-Python: >=3.8
Classifier: Typing :: Typed
Description-Content-Type: text/markdown

{readme}"""

LINUX_MACHINES = {"amd64": "x86_64", "arm64": "aarch64"}
OTHER_PLATFORMS = {  # Go 1.26 runs on macOS 12 and later
    ("darwin", "amd64"): "macosx_12_0_x86_64",
    ("darwin", "arm64"): "macosx_12_0_arm64",
    ("windows", "amd64"): "win_amd64",
}
MANYLINUX_2014 = 17  # the minor version of its glibc


def build_wheel(wheel_directory: str, config_settings: object = None, metadata_directory: object = None) -> str:
    """Compiles gpuboard and writes its wheel. Returns the file's name."""
    go = go_environment()
    version = find_version()
    binary = compile_binary(go, version)
    return write_wheel(Path(wheel_directory), version, platform_tags(go["GOOS"], go["GOARCH"], binary), binary)


def build_sdist(sdist_directory: str, config_settings: object = None) -> str:
    """Writes the files that git tracks, with the version. Returns the archive's name."""
    version = find_version()
    stem = f"gpuboard-{version}"
    with tarfile.open(Path(sdist_directory, f"{stem}.tar.gz"), "w:gz") as archive:
        for name in output_of("git", "ls-files", "-z").split("\0")[:-1]:
            archive.add(ROOT / name, f"{stem}/{name}")
        content = metadata(version)
        member = tarfile.TarInfo(f"{stem}/PKG-INFO")
        member.size = len(content)
        archive.addfile(member, io.BytesIO(content))
    return f"{stem}.tar.gz"


def output_of(*command: str) -> str:
    if shutil.which(command[0]) is None:
        sys.exit(f"gpuboard: the build needs {command[0]}, which is not on the PATH")
    result = subprocess.run(command, cwd=ROOT, stdout=subprocess.PIPE, encoding="utf-8")
    if result.returncode != 0:
        sys.exit(f"gpuboard: {shlex.join(command)} failed, for the reason above")
    return result.stdout


def find_version() -> str:
    return output_of("sh", "scripts/version").strip()


def metadata(version: str) -> bytes:
    return METADATA.format(version=version, readme=(ROOT / "README.md").read_text(encoding="utf-8")).encode()


def go_environment() -> dict[str, str]:
    """Returns Go's settings, or exits if a compiler is missing."""
    if shutil.which("go") is None:
        sys.exit(
            "gpuboard: building from source needs Go 1.26, and there is no go on the PATH; "
            "install it from https://go.dev/dl, or install a wheel that was built elsewhere"
        )
    go: dict[str, str] = json.loads(output_of("go", "env", "-json", "GOOS", "GOARCH", "CC", "CGO_CFLAGS"))
    compiler = shlex.split(go["CC"])[0]
    if go["GOOS"] == "linux" and shutil.which(compiler) is None:
        sys.exit(
            f"gpuboard: building from source needs a C compiler for NVML, and {compiler} was not found; "
            "install gcc, name another compiler in CC, or install a wheel that was built elsewhere"
        )
    return go


def compile_binary(go: dict[str, str], version: str) -> bytes:
    link = f"-s -w -X main.version={version}"
    env = {**os.environ, "CGO_ENABLED": "0", "GOWORK": "off"}
    if go["GOOS"] == "linux":
        link += " -extldflags=-Wl,-z,lazy"  # go-nvml cannot start under "-z now"
        env["CGO_ENABLED"] = "1"
        if "-Wno-deprecated-declarations" not in go["CGO_CFLAGS"]:  # it names every deprecated function
            env["CGO_CFLAGS"] = go["CGO_CFLAGS"] + " -Wno-deprecated-declarations"
    with tempfile.TemporaryDirectory() as directory:
        binary = Path(directory, "gpuboard")
        # These tags replace those in GOFLAGS, where "nonvml" could be.
        flags = ["-trimpath", "-buildvcs=false", "-tags", "netgo", "-ldflags", link, "-o", str(binary)]
        if subprocess.run(["go", "build", *flags, "./cmd/gpuboard"], cwd=ROOT, env=env).returncode != 0:
            sys.exit("gpuboard: go build failed, for the reason above")
        return binary.read_bytes()


def platform_tags(goos: str, goarch: str, binary: bytes) -> list[str]:
    """Returns the platforms that the binary runs on. On Linux, that follows from the glibc that it asks for."""
    if (goos, goarch) in OTHER_PLATFORMS:
        return [OTHER_PLATFORMS[goos, goarch]]
    if goos != "linux":
        sys.exit(f"gpuboard: there is no wheel for {goos}/{goarch}; make install builds the command alone")
    machine = LINUX_MACHINES.get(goarch, platform.machine())
    minors = [int(minor) for minor in re.findall(rb"\0GLIBC_2\.(\d+)", binary)]
    if not minors:  # another C library, such as musl
        return [f"linux_{machine}"]
    if max(minors) <= MANYLINUX_2014:
        return [f"manylinux2014_{machine}", f"manylinux_2_{MANYLINUX_2014}_{machine}"]
    return [f"manylinux_2_{max(minors)}_{machine}"]


def write_wheel(directory: Path, version: str, platforms: list[str], binary: bytes) -> str:
    """Writes the package and the binary. The same input gives the same bytes."""
    stem = f"gpuboard-{version}"
    script = f"{stem}.data/scripts/gpuboard" + (".exe" if platforms[0].startswith("win") else "")
    package = ROOT / "python" / "gpuboard"
    files = {
        f"gpuboard/{path.name}": path.read_bytes() for path in sorted([*package.glob("*.py"), package / "py.typed"])
    }
    files[script] = binary
    files[f"{stem}.dist-info/METADATA"] = metadata(version)
    tags = "".join(f"Tag: py3-none-{tag}\n" for tag in platforms)
    files[f"{stem}.dist-info/WHEEL"] = (
        f"Wheel-Version: 1.0\nGenerator: gpuboard\nRoot-Is-Purelib: false\n{tags}".encode()
    )
    record = f"{stem}.dist-info/RECORD"
    files[record] = ("".join(record_line(*file) for file in files.items()) + f"{record},,\n").encode()

    wheel = f"{stem}-py3-none-{'.'.join(platforms)}.whl"
    with zipfile.ZipFile(directory / wheel, "w") as archive:
        for name, content in files.items():
            member = zipfile.ZipInfo(name)
            member.external_attr = (stat.S_IFREG | (0o755 if name == script else 0o644)) << 16
            archive.writestr(member, content, zipfile.ZIP_DEFLATED)
    return wheel


def record_line(name: str, content: bytes) -> str:
    digest = base64.urlsafe_b64encode(hashlib.sha256(content).digest()).rstrip(b"=").decode()
    return f"{name},sha256={digest},{len(content)}\n"


if __name__ == "__main__":
    print(Path(sys.argv[1], build_wheel(sys.argv[1])))
