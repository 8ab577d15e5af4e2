#include "base/error.h"
#include "formats/canal_types.h"
#include "formats/envelope.h"
#include "formats/fields.h"

namespace forebay::formats {
namespace {

// Events other than DDL that change no row. The last is TiCDC's.
bool IsBookkeeping(std::string_view type) {
  return type == "QUERY" || type == "GTID" || type == "MHEARTBEAT" || type == "XACOMMIT" || type == "XAROLLBACK" ||
         type == "TIDB_WATERMARK";
}

Action ActionOf(const Value& message, std::string_view type) {
  if (type == "INSERT" || type == "INIT") return Action::kReplace;
  // With binlog_row_image=NOBLOB, an update leaves out the large columns that it did not change.
  if (type == "UPDATE") return Action::kMerge;
  if (type == "DELETE") return Action::kDelete;
  Fail(ErrorKind::kDamaged,
       "It is not one of Canal's flat messages: its field 'type' is {}, not INSERT, UPDATE or DELETE. Canal writes "
       "them when canal.mq.flatMessage is true.",
       Excerpt(FieldOf(message, "type")));
}

class CanalEnvelope final : public Envelope {
 public:
  void Unwrap(const Value& /*key*/, const Value& message, Arena& arena, Unwrapped& out) override {
    if (message.null()) return;  // Canal writes no tombstones, and its keys do not name rows.
    const std::string_view type = TextOf(message, "type");
    if (type == "TRUNCATE") {
      out.changes.push_back({.action = Action::kTruncate, .row = kNoFields});
      return;
    }
    const Value& is_ddl = FieldOf(message, "isDdl");
    if ((is_ddl.kind == Kind::kBool && is_ddl.integer != 0) || IsBookkeeping(type)) return;
    const Action action = ActionOf(message, type);
    const std::span<const Value> old = ElementsOf(message, "old");
    std::span<const Value> rows = ElementsOf(message, "data");
    if (rows.empty() && action == Action::kDelete) rows = old;
    if (rows.empty() && FieldOf(message, "data").kind != Kind::kList) {
      Fail(ErrorKind::kDamaged, "It is a Canal {} with no list of rows in its field 'data'.", type);
    }
    const bool has_old = action == Action::kMerge && !old.empty();
    if (has_old && old.size() != rows.size()) {
      Fail(ErrorKind::kDamaged, "It has {} rows in 'data' but {} in 'old'.", rows.size(), old.size());
    }
    for (const Value& name : ElementsOf(message, "pkNames")) {
      if (name.kind == Kind::kText) out.key.push_back(name.text());
    }
    Columns columns{FieldIndex(FieldOf(message, "mysqlType")), FieldIndex(FieldOf(message, "sqlType"))};
    for (size_t i = 0; i < rows.size(); ++i) {
      out.changes.push_back({.action = action, .row = ReadRow(rows[i], columns, arena)});
      if (has_old && !old[i].null()) out.changes.back().old = ReadRow(old[i], columns, arena);
    }
  }

 private:
  // The types that one message names.
  struct Columns {
    FieldIndex mysql_types;
    FieldIndex sql_types;
    std::vector<std::pair<std::string_view, const Type*>> by_place;  // As the last row had them.
  };

  Value ReadRow(const Value& row, Columns& columns, Arena& arena) {
    if (!row.has_fields()) Fail(ErrorKind::kDamaged, "One of its rows is not an object: {}", Excerpt(row));
    if (columns.by_place.size() < row.size) columns.by_place.resize(row.size);
    return MapChildren(row, arena, [&](const Value& field) {
      auto& [name, type] = columns.by_place[&field - row.first];
      if (name != field.name) {
        name = field.name;
        type = types_.Find(columns.mysql_types.Find(name), columns.sql_types.Find(name));
      }
      return type == nullptr ? field : ReadCanalValue(field, *type, arena);
    });
  }

  CanalTypes types_;
};

}  // namespace

std::unique_ptr<Envelope> MakeCanalEnvelope() { return std::make_unique<CanalEnvelope>(); }

}  // namespace forebay::formats
