"""Stands in for enroot, which no distribution packages. Its commands and mounts follow enroot's source, and its
containers are real mount namespaces. An image is a tar file, and the registry is the folder $REGISTRY."""

import argparse
import os
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path


def start(root: Path, options: argparse.Namespace) -> None:
    for mount in ["/proc:/proc:none:rbind", "/dev:/dev:none:rbind", *options.mount]:
        source, target, _, flags = (field.replace("\\040", " ") for field in mount.split(":"))
        inside = root / target.lstrip("/")
        inside.parent.mkdir(parents=True, exist_ok=True)
        if not inside.exists():
            inside.mkdir() if Path(source).is_dir() else inside.touch()
        subprocess.run(["mount", "-o", flags.removeprefix("x-create=auto,"), source, inside], check=True)
    env = {"PATH": "/usr/bin", "FROM_IMAGE": "1"}
    for name, given, value in (entry.partition("=") for entry in options.env):
        env[name] = value if given else os.environ[name]
    shutil.copy(options.rc, root / "rc")
    os.chroot(root)
    os.chdir("/")
    os.execve("/bin/sh", ["sh", "/rc", *options.command], env)


def main() -> None:
    action = sys.argv[1]
    if action == "version":
        return print("3.5.0")
    if action == "start" and not os.environ.get("UNSHARED"):
        os.execvpe("unshare", ["unshare", "--mount", sys.executable, "-S", *sys.argv], os.environ | {"UNSHARED": "1"})
    parser = argparse.ArgumentParser(allow_abbrev=False)
    for flag in ("--root", "--rw", "--force"):
        parser.add_argument(flag, action="store_true")
    for flag in ("--name", "--output", "--rc"):
        parser.add_argument(flag)
    for flag in ("--env", "--mount"):
        parser.add_argument(flag, action="append", default=[])
    parser.add_argument("subject")
    parser.add_argument("command", nargs=argparse.REMAINDER)
    options = parser.parse_args(sys.argv[2:])
    data = Path(os.environ["ENROOT_DATA_PATH"])
    if action == "import":
        image = Path(os.environ["REGISTRY"], options.subject.removeprefix("docker://"))
        if not image.exists():
            sys.exit("[ERROR] URL https://registry.invalid/v2/engine/manifests/tag returned error code: 404")
        shutil.copy(image, options.output)
    elif action == "create":
        print("[INFO] Extracting squashfs filesystem...", file=sys.stderr)
        with tarfile.open(options.subject) as archive:
            archive.extractall(data / options.name)
    elif action == "remove":
        shutil.rmtree(data / options.subject)
    else:
        start(data / options.subject, options)
    return None


if __name__ == "__main__":
    main()
