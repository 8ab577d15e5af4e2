#pragma once

#include <cstdint>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "postgres/code_page.h"
#include "postgres/connection.h"
#include "postgres/forms.h"

namespace forebay::postgres {

struct RelationName {
  std::string schema;
  std::string table;

  // Quoted only where SQL needs it, for people to read and paste.
  std::string written;

  [[nodiscard]] std::string Quoted() const { return QuoteName(schema) + "." + QuoteName(table); }
  // Its name in the mirror's database: orders for public.orders, and sales_orders for sales.orders.
  [[nodiscard]] std::string Target() const { return schema == "public" ? table : schema + "_" + table; }
};

struct SourceColumn {
  int number = 0;
  std::string name;
  Oid declared_type = 0;
  int32_t declared_modifier = -1;
  SourceType type;
  bool nullable = true;
};

// A relation that holds rows: the table itself, or one of its partitions.
struct Heap {
  Oid oid = 0;
  Oid file = 0;
};

// What tells whether rows that were copied earlier, plus the stream, still equal a table.
struct Shape {
  std::set<uint64_t> facts;  // Harmless to gain, such as an enum's label, and harmful to lose.
  std::set<Oid> heaps;
  // Either alone is harmless: TRUNCATE or VACUUM FULL, and SET DEFAULT or GRANT. Together they may be a rewrite of the
  // rows, by ALTER COLUMN … TYPE … USING, which sends no changes.
  uint64_t files = 0;
  uint64_t column_edits = 0;

  bool operator==(const Shape&) const = default;
};

struct SourceTable {
  Oid oid = 0;
  RelationName name;
  bool partitioned = false;
  std::string membership;  // Empty unless it is published. It differs after being taken out and put back.
  bool owned = false;
  int64_t estimated_bytes = 0;
  std::vector<SourceColumn> columns;
  std::vector<int> key;  // Positions in `columns`. Empty if rows are identified by all their values.
  std::vector<Heap> heaps;
  Shape shape;
  std::shared_ptr<const CodePage> code_page;  // If set, its text arrives unconverted.

  // Each is empty, or a cause and its fix.
  std::string refusal;   // Why it cannot be mirrored.
  std::string obstacle;  // Why this role cannot copy it.
  std::vector<std::string> notes;
};

// Empty if rows stored under `before` are still right, and otherwise why they are not.
std::string CompareShapes(Connection& connection, const Shape& before, const Shape& now);

}  // namespace forebay::postgres
