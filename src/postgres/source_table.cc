#include "postgres/source_table.h"

#include <algorithm>
#include <format>
#include <iterator>

#include "base/error.h"
#include "base/text.h"

namespace forebay::postgres {

std::string CompareShapes(Connection& connection, const Shape& before, const Shape& now) {
  if (!std::ranges::includes(now.facts, before.facts)) return "Its definition changed at the source.";
  if (now.files != before.files && now.column_edits != before.column_edits) return "It was rewritten at the source.";
  std::vector<Oid> gained;
  std::ranges::set_difference(now.heaps, before.heaps, std::back_inserter(gained));
  if (gained.empty()) return "";
  try {
    // The rows that a table had when it was attached are never streamed.
    Row size = connection.QueryRow(std::format(
        "SET LOCAL lock_timeout = '500ms'; SELECT sum(pg_relation_size(heap)) FROM unnest('{{{}}}'::oid[]) heap",
        Join(gained, ",", [](Oid heap) { return std::to_string(heap); })));
    return size.Number() > 0 ? "It gained a partition that holds rows." : "";
  } catch (const Error& error) {
    if (connection.broken() || error.kind() == ErrorKind::kCancelled) throw;
    return std::format("It gained a partition that may hold rows. {}", error.what());
  }
}

}  // namespace forebay::postgres
