"""The build backend, without a compiler's time. scripts/check-wheels builds and installs for real."""

import base64
import hashlib
import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

from support import TESTS, Machine

sys.path.insert(0, str(TESTS.parent / "backend"))
import gpuboard_build  # noqa: E402


class Wheel(Machine):
    def build(self, **env: str) -> str:
        command = [sys.executable, gpuboard_build.__file__, str(self.dir)]
        result = subprocess.run(command, env={**self.env, **env}, capture_output=True, text=True)
        self.assertEqual((result.returncode, list(self.dir.glob("*.whl"))), (1, []))
        return result.stderr

    def test_a_missing_compiler_is_named(self) -> None:
        self.assertIn("needs Go 1.26", self.build(PATH=""))
        self.assertIn("needs a C compiler for NVML, and no-such-cc", self.build(CC="no-such-cc", CGO_ENABLED="0"))

    def test_the_tag_follows_the_newest_glibc_that_is_asked_for(self) -> None:
        for goarch, versions, want in (
            ("amd64", b"\0GLIBC_2.2.5\0GLIBC_2.14\0", ["manylinux2014_x86_64", "manylinux_2_17_x86_64"]),
            ("arm64", b"\0GLIBC_2.34\0GLIBC_2.4\0", ["manylinux_2_34_aarch64"]),
            ("amd64", b"", ["linux_x86_64"]),
        ):
            self.assertEqual(gpuboard_build.platform_tags("linux", goarch, versions), want)

    def test_an_installed_package_finds_its_binary_without_the_path(self) -> None:
        wheel = gpuboard_build.write_wheel(self.dir, "1.2.3", ["linux_x86_64"], b"the binary")
        site, script = self.dir / "venv/lib/site-packages", "gpuboard-1.2.3.data/scripts/gpuboard"
        with zipfile.ZipFile(self.dir / wheel) as archive:
            archive.extractall(site)
            self.assertEqual(archive.getinfo(script).external_attr >> 16, 0o100755)
        record = site / "gpuboard-1.2.3.dist-info/RECORD"
        rows = [line.split(",") for line in record.read_text().splitlines()]
        self.assertEqual({site / row[0] for row in rows}, {path for path in site.rglob("*") if path.is_file()})
        for name, digest, _ in rows[:-1]:
            want = base64.urlsafe_b64encode(hashlib.sha256((site / name).read_bytes()).digest())
            self.assertEqual(digest + "=", "sha256=" + want.decode())
        self.assertTrue((site / "gpuboard/py.typed").exists())
        self.assertNotIn("Requires-Dist", (record.parent / "METADATA").read_text())

        # This is what an installer does with a script.
        (self.dir / "venv/bin").mkdir()
        os.symlink(self.binary, self.dir / "venv/bin/gpuboard")
        record.write_text(record.read_text().replace(script, "../../bin/gpuboard"))
        shutil.rmtree(site / Path(script).parts[0])
        source = 'gpuboard.GpuMonitor("logs").stop(); print(gpuboard.__version__)'
        self.assertEqual(self.succeed(source, PATH="", PYTHONPATH=f"{site}{os.pathsep}{TESTS}"), "1.2.3\n")
        self.assertEqual(self.only_run()["outcome"], {"state": "finished"})
