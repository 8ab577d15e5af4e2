"""Where `make` puts things."""

from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
PROGRAM = ROOT / "build" / "bin" / "forebay"
TOOLS = ROOT / ".deps" / "env" / "bin"
NEWEST_POSTGRES = 18


def postgres_programs(version: int) -> Path:
    folder = TOOLS if version == NEWEST_POSTGRES else ROOT / ".deps" / f"postgres{version}" / "bin"
    if not (folder / "postgres").exists():
        raise FileNotFoundError(f"PostgreSQL {version} is not in {folder}. `make test` installs versions 14 to 18.")
    return folder


def java_command(jars: str) -> list[str]:
    """Starts a JVM with all of .deps/JARS on its class path: "kafka" or "debezium". Options and a class follow."""
    folder = ROOT / ".deps" / jars
    if not (folder / ".installed").exists():
        raise FileNotFoundError(f"{folder} does not exist. Run `make {jars}`.")
    return [str(ROOT / ".deps" / "java" / "bin" / "java"), "-XX:-UsePerfData", "-cp", f"{folder}/*"]
