#pragma once

#include <map>
#include <string>
#include <vector>

#include "change/schema.h"
#include "postgres/forms.h"
#include "postgres/source_table.h"

namespace forebay::postgres {

// Which of its forms each column has been moved on to. A column that is retyped starts again from its first.
using Widenings = std::map<std::string, size_t>;

struct ColumnPlan {
  SourceColumn source;
  std::vector<Form> forms;
  size_t chosen = 0;
  bool in_key = false;
  bool copied_as_text = false;

  [[nodiscard]] const Form& form() const { return forms[chosen]; }
  [[nodiscard]] std::string widening_key() const;
};

// How a table's values become Arrow columns. It is made once per copy, and serves the copy and the stream alike.
//
// A table with no key may hold equal rows. It gets a hidden key of two columns: a hash of the row, and a number that
// tells equal rows apart.
struct TablePlan {
  TablePlan(SourceTable source, const Widenings& widenings);

  [[nodiscard]] bool keyless() const { return table.key.empty(); }
  // The table's own notes, and one for each column that has widened.
  [[nodiscard]] std::vector<std::string> Notes() const;

  SourceTable table;
  std::vector<ColumnPlan> columns;
  Schema schema;
};

}  // namespace forebay::postgres
