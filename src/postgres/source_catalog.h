#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "postgres/connection.h"
#include "postgres/forms.h"
#include "postgres/publication.h"
#include "postgres/source_table.h"

// Plain readings of PostgreSQL's catalog. None takes a lock on a user's table, so none waits behind DDL.
namespace forebay::postgres {

struct Relation {
  Oid oid = 0;
  RelationName name;
  char kind = 0;  // As in pg_class.
  char persistence = 0;
  char identity = 0;
  Oid file = 0;
  Oid toast = 0;  // Its table of large values, if it has one.
  int64_t estimated_bytes = 0;
  bool readable = false;
  bool row_security = false;  // In force for this role.
  bool owned = false;
  bool has_heirs = false;
  Oid parent = 0;           // For a partition.
  std::string attachment;   // Changes when it is detached and attached again.
  std::string key_columns;  // Of the index that can identify its rows, such as "1 3".
  bool key_is_primary = false;
  bool key_is_deferrable = false;
  std::string membership;  // Empty unless the publication names it. Changes when it is taken out and put back.
  bool listed = false;     // By its own name, and not by its schema, its parent or FOR ALL TABLES.
  bool filtered = false;   // By a column list or a row filter.
};

// Users' relations, oldest first. With `names`, only those, whatever their letter case, and all partitions.
std::vector<Relation> ReadRelations(Connection& connection, const Publication& publication,
                                    const std::vector<RelationName>& names);

struct Attribute {
  SourceColumn column;
  char generated = 0;  // 's' for stored and 'v' for virtual.
  std::string edit;    // Changes whenever it is altered.
  // The labels of the enums, and the fields of the composites, anywhere inside its type.
  std::set<std::string> type_facts;
};

std::map<Oid, std::vector<Attribute>> ReadAttributes(Connection& connection, const std::vector<Oid>& tables);

// A cheap value that changes with any DDL that matters to a mirror.
std::string ReadCatalogDigest(Connection& connection);

// Reads a name as SQL does, with public as the default schema.
RelationName ParseRelationName(Connection& connection, const std::string& text);

}  // namespace forebay::postgres
