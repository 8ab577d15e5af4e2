#include "postgres/source_table.h"

#include <algorithm>
#include <format>

namespace forebay::postgres {

std::string CompareShapes(Connection& connection, const Shape& before, const Shape& now) {
  if (!std::ranges::includes(now.facts, before.facts)) return "Its definition changed at the source.";
  if (now.files != before.files && now.column_edits != before.column_edits) return "It was rewritten at the source.";
  for (const Oid heap : now.heaps) {
    if (before.heaps.contains(heap)) continue;
    // The rows that a table had when it was attached are never streamed.
    if (connection.QueryRow(std::format("SELECT pg_relation_size({}::oid)", heap)).Number() > 0) {
      return "It gained a partition that holds rows.";
    }
  }
  return "";
}

}  // namespace forebay::postgres
