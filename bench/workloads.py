"""The data that is copied, and the backlog that is caught up."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self


@dataclass(frozen=True)
class Workload:
    """Its script loads the tables and defines churn(rows, changes).

    `loaded` and `churned` give each table a condition on its key, so that polling is one look-up. A row meets the
    first from the start. The second is met by a row that churn's last transaction adds, with the highest key.
    """

    name: str
    rows: int
    changes: int
    loaded: dict[str, str]
    churned: dict[str, str]

    @property
    def script(self) -> Path:
        return Path(__file__).parent / "sql" / f"{self.name}.sql"

    @property
    def tables(self) -> list[str]:
        return list(self.loaded)

    def scaled(self, factor: float) -> Self:
        return replace(self, rows=round(self.rows * factor), changes=round(self.changes * factor))


_HIGHEST_UUID = "id = 'ffffffff-ffff-ffff-ffff-ffffffffffff'"

ORDERS = Workload(
    "orders", rows=5_000_000, changes=1_000_000, loaded={"orders": "id = 1"}, churned={"orders": "id = 1000000000000"}
)
HELPDESK = Workload(
    "helpdesk",
    rows=2_000_000,
    changes=400_000,
    loaded={
        "accounts": "id = toUUID(hex(MD5('account1')))",
        "tickets": "tenant = 1 AND serial = 0",
        "messages": "id = toUUID(hex(MD5('message1')))",
    },
    churned={"accounts": _HIGHEST_UUID, "tickets": "tenant = 100 AND serial = 0", "messages": _HIGHEST_UUID},
)
WORKLOADS = {workload.name: workload for workload in (ORDERS, HELPDESK)}
