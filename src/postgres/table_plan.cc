#include "postgres/table_plan.h"

#include <algorithm>
#include <format>
#include <utility>

namespace forebay::postgres {
namespace {

// Above every attribute number, which serve as the other columns' ids.
constexpr int kRowHashId = 10'001;
constexpr int kOccurrenceId = 10'002;

}  // namespace

std::string ColumnPlan::widening_key() const {
  return std::format("{} {} {}", source.number, source.declared_type, source.declared_modifier);
}

TablePlan::TablePlan(SourceTable source, const Widenings& widenings)
    : table(std::move(source)), schema{.key = table.key} {
  for (const SourceColumn& column : table.columns) {
    const bool in_key = std::ranges::contains(table.key, std::ssize(columns));
    ColumnPlan& plan = columns.emplace_back(column, FormsOf(column.type, in_key), 0, in_key);
    if (const auto widened = widenings.find(plan.widening_key()); widened != widenings.end()) {
      plan.chosen = std::min(widened->second, plan.forms.size() - 1);
    }
    const Wire wire = plan.form().wire;
    plan.copied_as_text = wire == Wire::kPrinted || (table.code_page && (wire == Wire::kText || wire == Wire::kJsonb));
    schema.columns.push_back(
        {.id = column.number, .name = column.name, .type = plan.form().type, .nullable = column.nullable && !in_key});
  }
  if (!keyless()) return;
  schema.key = {static_cast<int>(columns.size()), static_cast<int>(columns.size()) + 1};
  schema.columns.push_back(
      {.id = kRowHashId, .name = "_row_hash", .type = {Kind::kUuid}, .nullable = false, .hidden = true});
  schema.columns.push_back(
      {.id = kOccurrenceId, .name = "_occurrence", .type = {Kind::kInt64}, .nullable = false, .hidden = true});
}

std::vector<std::string> TablePlan::Notes() const {
  std::vector<std::string> notes = table.notes;
  for (const ColumnPlan& column : columns) {
    const std::string first = column.forms.front().type.ToString();
    const std::string now = column.form().type.ToString();
    if (now != first) {
      notes.push_back(std::format("The column {} was widened to {}: it held a value that does not fit {}.",
                                  column.source.name, now, first));
    }
  }
  return notes;
}

}  // namespace forebay::postgres
