"""Runs clang-tidy on the given files that the build compiles, skipping those that passed as they are now."""

import argparse
import functools
import hashlib
import json
import re
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
# Highway would have each file parsed once per CPU target. Clang does not know all of GCC's warnings.
EXTRA_FLAGS = ["-UHWY_COMPILE_ALL_ATTAINABLE", "-DHWY_COMPILE_ONLY_STATIC", "-Wno-unknown-warning-option"]
PRECOMPILED_FLAGS = re.compile(r' (-Xclang )?-include(-pch)? (-Xclang )?("[^"]*|\S*)/cmake_pch\.hxx\S*| -Winvalid-pch')


@functools.cache
def digest_of(path: Path) -> bytes:
    return hashlib.sha256(path.read_bytes()).digest()


def command_of(entry: dict[str, str]) -> list[str]:
    """Leaves out the precompiled header, which clang-tidy cannot read and which would hide a missing include."""
    command = shlex.split(PRECOMPILED_FLAGS.sub("", entry["command"]))
    output = command.index("-o")
    del command[output : output + 2]
    return command


def fingerprint(entry: dict[str, str], tool_version: str) -> str:
    """Covers the tool, its settings, the flags, and the file with every project header that it includes."""
    command = command_of(entry)
    rule = subprocess.run([*command, "-MM"], cwd=entry["directory"], capture_output=True, text=True, check=True).stdout
    digest = hashlib.sha256(" ".join([tool_version, *command, *EXTRA_FLAGS]).replace(str(ROOT), "").encode())
    for name in [str(ROOT / ".clang-tidy"), *shlex.split(rule.replace("\\\n", " "))[1:]]:
        digest.update(digest_of(Path(entry["directory"], name)))
    return digest.hexdigest()


def check(entry: dict[str, str], args: argparse.Namespace, tool_version: str) -> bool:
    stamp: Path = args.cache / fingerprint(entry, tool_version)
    if stamp.exists():
        return True
    flags = [flag for flag in command_of(entry)[1:] if flag != entry["file"]]
    command = ["clang-tidy", "--quiet", entry["file"], "--", *flags, *EXTRA_FLAGS]
    result = subprocess.run(command, cwd=entry["directory"], capture_output=True, text=True)
    if result.returncode != 0:
        print(result.stdout or result.stderr, flush=True)
        return False
    stamp.touch()
    return True


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, required=True)
    parser.add_argument("--cache", type=Path, required=True)
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("files", nargs="+", type=Path)
    args = parser.parse_args()
    args.cache.mkdir(parents=True, exist_ok=True)
    # Headers are checked through their users. Debian's Clang is too old to parse current CUDA headers.
    wanted = {file.resolve() for file in args.files if file.suffix in (".c", ".cc")}
    database = json.loads((args.build / "compile_commands.json").read_text())
    entries = {entry["file"]: entry for entry in database if Path(entry["file"]).resolve() in wanted}
    version = subprocess.run(["clang-tidy", "--version"], capture_output=True, text=True, check=True).stdout
    with ThreadPoolExecutor(args.jobs) as pool:
        passed = list(pool.map(lambda entry: check(entry, args, version.split("Host CPU")[0]), entries.values()))
    print(f"clang-tidy: {passed.count(False)} of {len(passed)} files have findings")
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
