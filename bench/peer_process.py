"""ClickHouse in a process of its own: `python -m bench.peer_process LIBCHDB FOLDER`.

Each line of standard input is a statement as a JSON string, and is answered by a line that holds [result, error].
It imports little, because its start-up is on the peer's clock.
"""

import ctypes
import json
import sys
from ctypes import POINTER, c_char_p, c_int, c_size_t, c_void_p
from pathlib import Path

# By default librdkafka stops fetching for a whole second when its queue is full, and the Kafka engine then runs dry.
_CONFIG = """<clickhouse>
  <timezone>UTC</timezone>
  <kafka><fetch_queue_backoff_ms>10</fetch_queue_backoff_ms></kafka>
</clickhouse>"""


def load(path: str) -> ctypes.CDLL:
    chdb = ctypes.CDLL(path)
    chdb.chdb_connect.argtypes, chdb.chdb_connect.restype = [c_int, c_void_p], POINTER(c_void_p)
    chdb.chdb_query.argtypes, chdb.chdb_query.restype = [c_void_p, c_char_p, c_char_p], c_void_p
    for name, result in (
        ("result_error", c_char_p),
        ("result_buffer", c_void_p),
        ("result_length", c_size_t),
        ("destroy_query_result", None),
        ("close_conn", None),
    ):
        function = getattr(chdb, f"chdb_{name}")
        function.argtypes, function.restype = [c_void_p], result
    chdb.chdb_set_signal_handlers_enabled(0)
    return chdb


def main(library: str, folder: str) -> None:
    chdb = load(library)
    config = Path(folder) / "config.xml"
    config.write_text(_CONFIG)
    options = [f"--path={folder}", f"--config-file={config}", "--allow_experimental_database_materialized_postgresql=1"]
    arguments = [argument.encode() for argument in ("clickhouse", *options)]
    connection = chdb.chdb_connect(len(arguments), (c_char_p * len(arguments))(*arguments))
    if not connection:
        sys.exit("ClickHouse did not start.")
    for line in sys.stdin:
        result = chdb.chdb_query(connection[0], json.loads(line).encode(), b"TSV")
        text = ctypes.string_at(chdb.chdb_result_buffer(result), chdb.chdb_result_length(result))
        error = chdb.chdb_result_error(result) or b""
        print(json.dumps([text.decode(), error.decode()]), flush=True)
        chdb.chdb_destroy_query_result(result)
    chdb.chdb_close_conn(connection)


if __name__ == "__main__":
    main(*sys.argv[1:])
