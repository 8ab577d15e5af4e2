#include "postgres/describe.h"

#include <arrow/util/utf8.h>

#include <algorithm>
#include <format>
#include <map>
#include <sstream>

#include "base/hash.h"
#include "base/text.h"
#include "postgres/source_catalog.h"

namespace forebay::postgres {
namespace {

constexpr size_t kMostPartitionsLockedAtOnce = 500;

// The relations of a database, with their partition trees.
class Relations final {
 public:
  explicit Relations(std::vector<Relation> all) : all_(std::move(all)) {
    for (const Relation& relation : all_) {
      by_oid_[relation.oid] = &relation;
      children_[relation.parent].push_back(&relation);
    }
  }

  [[nodiscard]] const std::vector<Relation>& all() const { return all_; }

  // Nearest first.
  [[nodiscard]] std::vector<const Relation*> Ancestors(const Relation& relation) const {
    std::vector<const Relation*> ancestors;
    for (auto up = by_oid_.find(relation.parent); up != by_oid_.end(); up = by_oid_.find(up->second->parent)) {
      ancestors.push_back(up->second);
    }
    return ancestors;
  }

  // The relation and all partitions below it.
  [[nodiscard]] std::vector<const Relation*> Tree(const Relation& relation) const {
    std::vector<const Relation*> tree{&relation};
    for (size_t i = 0; i < tree.size(); ++i) {
      if (const auto below = children_.find(tree[i]->oid); below != children_.end()) {
        tree.insert(tree.end(), below->second.begin(), below->second.end());
      }
    }
    return tree;
  }

 private:
  std::vector<Relation> all_;
  std::map<Oid, const Relation*> by_oid_;
  std::map<Oid, std::vector<const Relation*>> children_;
};

std::string WithFix(std::string_view cause, std::string_view sql) { return std::format("{}\n    {}", cause, sql); }

std::vector<const Relation*> Select(const Relations& relations, const Selection& selection,
                                    std::vector<std::string>& missing) {
  std::vector<const Relation*> selected;
  std::set<std::pair<std::string, std::string>> unmatched;
  for (const RelationName& name : selection.names) unmatched.emplace(name.schema, name.table);
  const auto implied = [&](const Relation* relation) {
    return (relation->kind == 'r' || relation->kind == 'p') &&
           (selection.own_publication || !relation->membership.empty());
  };
  for (const Relation& relation : relations.all()) {
    if (selection.names.empty() ? implied(&relation) && std::ranges::none_of(relations.Ancestors(relation), implied)
                                : unmatched.erase({relation.name.schema, relation.name.table}) > 0) {
      selected.push_back(&relation);
    }
  }
  for (const RelationName& name : selection.names) {
    if (!unmatched.contains({name.schema, name.table})) continue;
    const auto like = std::ranges::find(relations.all(), AsciiLower(name.table),
                                        [](const Relation& relation) { return AsciiLower(relation.name.table); });
    missing.push_back(std::format("There is no table {} in this database. {}", name.written,
                                  like == relations.all().end() ? "Check the name given to --tables."
                                                                : "Did you mean " + like->name.written + "?"));
  }
  return selected;
}

bool HasUsableKey(const Relation& relation) { return !relation.key_columns.empty() && !relation.key_is_deferrable; }

std::string RefusePartitions(const Relation& root, const std::vector<const Relation*>& tree) {
  if (!HasUsableKey(root) || !root.key_is_primary) {
    return "it is partitioned, and its rows are not identified by an immediate primary key. New partitions would have "
           "no "
           "replica identity, so publishing it would make your UPDATEs fail. Add a primary key, or name its partitions "
           "in --tables.";
  }
  for (const Relation* part : tree) {
    if (part->kind == 'p') continue;
    if (part->persistence != 'p') {
      return WithFix(std::format("its partition {} is unlogged. Run:", part->name.written),
                     std::format("ALTER TABLE {} SET LOGGED;", part->name.written));
    }
    if (part->identity == 'n' || !part->key_is_primary) {
      return WithFix(std::format("its partition {} is not identified by the primary key. Run:", part->name.written),
                     std::format("ALTER TABLE {} REPLICA IDENTITY DEFAULT;", part->name.written));
    }
  }
  return "";
}

std::string RefuseRelation(const Relation& relation, const std::vector<const Relation*>& tree) {
  const std::string& name = relation.name.written;
  if (relation.kind == 'p') return RefusePartitions(relation, tree);
  if (relation.kind != 'r') {
    return "it is a view or a foreign table, and PostgreSQL does not stream those. Mirror the tables behind it.";
  }
  if (relation.persistence != 'p') {
    return WithFix("it is unlogged, so its changes are not in the WAL. Run:",
                   std::format("ALTER TABLE {} SET LOGGED;", name));
  }
  if (relation.identity == 'f' || (relation.identity != 'n' && HasUsableKey(relation))) return "";
  if (HasUsableKey(relation)) {
    return WithFix("its replica identity is NOTHING, so publishing it would make your UPDATEs fail. Run:",
                   std::format("ALTER TABLE {} REPLICA IDENTITY DEFAULT;", name));
  }
  return WithFix(
      std::format("{}, so publishing it would make your UPDATEs fail. Add a key, or run:",
                  relation.key_is_deferrable ? "its primary key is deferrable and cannot be a replica identity"
                  : relation.identity == 'i' ? "the index of its replica identity is gone"
                                             : "it has no primary key"),
      std::format("ALTER TABLE {} REPLICA IDENTITY FULL;", name));
}

// Builds the SourceTable of one selected relation.
class TableDescriber final {
 public:
  TableDescriber(const Relations& relations, const Relation& relation, const Publication& publication,
                 int server_version)
      : relation_(relation),
        tree_(relations.Tree(relation)),
        ancestors_(relations.Ancestors(relation)),
        publication_(publication),
        server_version_(server_version) {}

  SourceTable Describe(const std::vector<Attribute>& attributes, const std::string& role) && {
    table_ = {.oid = relation_.oid,
              .name = relation_.name,
              .partitioned = relation_.kind == 'p',
              .owned = relation_.owned,
              .refusal = RefuseRelation(relation_, tree_)};
    AddColumns(attributes);
    AddHeaps();
    AddPublishing();
    AddObstacle(role);
    if (relation_.has_heirs)
      table_.notes.emplace_back("It shows its own rows, and not those of the tables that inherit from it.");
    return std::move(table_);
  }

 private:
  void Refuse(std::string reason) {
    if (table_.refusal.empty()) table_.refusal = std::move(reason);
  }
  void AddFact(std::string_view fact) { table_.shape.facts.insert(Hash64(fact)); }

  void AddColumns(const std::vector<Attribute>& attributes) {
    std::vector<int> key_numbers;
    std::istringstream numbers(HasUsableKey(relation_) ? relation_.key_columns : "");
    for (int number = 0; numbers >> number;) {
      if (!std::ranges::contains(key_numbers, number)) key_numbers.push_back(number);
    }
    // From 18 on, UPDATE fails if a column of a published table's identity is not published.
    const bool identified_by_all = server_version_ >= 180000 && std::ranges::contains(tree_, 'f', &Relation::identity);
    std::string definition = std::format("{} key {}", relation_.oid, numbers.str());
    std::string names = relation_.name.written;
    for (const auto& [column, generated, edit, type_facts] : attributes) {
      if (generated == 'v' || (generated == 's' && !publication_.generated_columns)) {
        if (identified_by_all || std::ranges::contains(key_numbers, column.number)) {
          Refuse(
              std::format("its replica identity includes the generated column {}, which is not published. Give it a "
                          "primary key of ordinary columns, and REPLICA IDENTITY DEFAULT.",
                          column.name));
        }
        table_.notes.push_back(
            std::format("The generated column {} is left out: PostgreSQL does not stream it.", column.name));
        continue;
      }
      table_.columns.push_back(column);
      names += column.name;
      definition += std::format(" {} {} {} {} {}", column.number, QuoteName(column.name), column.declared_type,
                                column.declared_modifier, column.nullable);
      table_.shape.column_edits += Hash64(edit);
      for (const std::string& fact : type_facts) AddFact(fact);
    }
    AddFact(definition);
    for (const int number : key_numbers) {
      table_.key.push_back(
          static_cast<int>(std::ranges::find(table_.columns, number, &SourceColumn::number) - table_.columns.begin()));
    }
    if (table_.columns.empty()) Refuse("it has no columns.");
    arrow::util::InitializeUTF8();
    if (!arrow::util::ValidateUTF8(names)) Refuse("its name, or a column's, is not valid UTF-8. Rename it.");
  }

  void AddHeaps() {
    for (const Relation* part : tree_) {
      if (part != &relation_) AddFact(std::format("partition {} {}", part->oid, part->attachment));
      if (part->kind != 'r') continue;
      table_.heaps.push_back({.oid = part->oid, .file = part->file});
      table_.estimated_bytes += part->estimated_bytes;
      table_.shape.heaps.insert(part->oid);
      table_.shape.files += Hash64(std::to_string(part->file));
      // Such a publication says nothing when one partition is truncated.
      if (part != &relation_ && publication_.via_root) AddFact(std::format("file {}", part->file));
      // Unless it is listed, it can be set unlogged, written to unseen, and set logged again. That replaces its TOAST
      // table, which TRUNCATE and VACUUM FULL keep. Without one, the three cannot be told apart.
      if (!part->listed) AddFact(std::format("logged {}", part->toast != 0 ? part->toast : part->file));
    }
  }

  void AddPublishing() {
    std::string membership = relation_.membership;
    for (const Relation* ancestor : ancestors_) {
      if (ancestor->membership.empty()) continue;
      membership += std::format(" {} {}", ancestor->membership, relation_.attachment);
      if (publication_.via_root)
        Refuse(std::format("the publication sends its changes as those of {}. Mirror that table.",
                           ancestor->name.written));
    }
    table_.membership = membership;
    AddFact(std::format("publication {} {} {}", publication_.oid, publication_.revision, membership));
    if (std::ranges::any_of(tree_, &Relation::filtered) || std::ranges::any_of(ancestors_, &Relation::filtered)) {
      Refuse("the publication has a row filter or a column list for it. Publish the whole table.");
    }
  }

  void AddObstacle(const std::string& role) {
    const std::string& name = relation_.name.written;
    if (!relation_.readable) {
      table_.obstacle = WithFix(std::format("the role {} may not read it. Run:", role),
                                std::format("GRANT USAGE ON SCHEMA {0} TO {2};\n    GRANT SELECT ON {1} TO {2};",
                                            QuoteName(relation_.name.schema), name, role));
    } else if (relation_.row_security) {
      table_.obstacle =
          WithFix(std::format("row security hides its rows from the role {}. Leave it out of --tables, or run:", role),
                  std::format("ALTER ROLE {} BYPASSRLS;", role));
    } else if (table_.heaps.size() > kMostPartitionsLockedAtOnce) {
      AddPartitionObstacle(role);
    }
  }

  void AddPartitionObstacle(const std::string& role) {
    std::set<std::string> schemas;
    std::vector<std::string> unreadable;
    for (const Relation* part : tree_) {
      if (part->kind != 'r' || part->readable) continue;
      schemas.insert(QuoteName(part->name.schema));
      unreadable.push_back(part->name.written);
    }
    if (unreadable.empty()) return;
    table_.obstacle = WithFix(
        std::format("the role {} may not read its partitions one by one, and locking all {} at once could fill the "
                    "server's lock table. Run:",
                    role, table_.heaps.size()),
        std::format("GRANT USAGE ON SCHEMA {0} TO {2};\n    GRANT SELECT ON {1} TO {2};", Join(schemas, ", "),
                    Join(unreadable, ", "), role));
  }

  const Relation& relation_;
  const std::vector<const Relation*> tree_;
  const std::vector<const Relation*> ancestors_;
  const Publication& publication_;
  const int server_version_;
  SourceTable table_;
};

}  // namespace

Memberships MembershipsOf(const Description& description) {
  Memberships memberships;
  for (const SourceTable& table : description.tables) {
    if (!table.membership.empty()) memberships.insert(table.membership);
  }
  return memberships;
}

Description DescribeInTransaction(Connection& connection, const Selection& selection) {
  Description result{.publication = FindPublication(connection, selection.publication)
                                        .value_or(PlannedPublication(connection, selection.publication))};
  const Relations relations(ReadRelations(connection, result.publication, selection.names));
  const std::vector<const Relation*> selected = Select(relations, selection, result.missing);
  std::vector<Oid> oids;
  oids.reserve(selected.size());
  for (const Relation* relation : selected) oids.push_back(relation->oid);
  auto attributes = ReadAttributes(connection, oids);
  const std::string role = connection.QueryRow("SELECT quote_ident(current_user)").Text();

  const auto code_page = NeedsCodePage(connection) ? std::make_shared<const CodePage>(connection) : nullptr;

  std::map<std::string, std::string> targets;
  for (const Relation* relation : selected) {
    SourceTable table = TableDescriber(relations, *relation, result.publication, connection.server_version())
                            .Describe(attributes[relation->oid], role);
    table.code_page = code_page;
    const auto [holder, is_new] = targets.emplace(table.name.Target(), table.name.written);
    if (!is_new)
      table.refusal = std::format("it would have the same name as {}. Mirror one of them under another mirror's name.",
                                  holder->second);
    for (const Relation* ancestor : relations.Ancestors(*relation)) {
      if (std::ranges::binary_search(oids, ancestor->oid))
        table.refusal = std::format("its rows are already part of {}.", ancestor->name.written);
    }
    if (table.refusal.empty() && table.membership.empty() && !selection.own_publication) {
      table.refusal = WithFix("it is not in the publication. Run:", AddToPublicationSql(result.publication, table));
    }
    result.tables.push_back(std::move(table));
  }
  return result;
}

Description Describe(Connection& connection, const Selection& selection) {
  connection.Query("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY");
  Description description = DescribeInTransaction(connection, selection);
  connection.Query("COMMIT");
  return description;
}

}  // namespace forebay::postgres
