#pragma once

#include <string>
#include <vector>

#include "postgres/connection.h"
#include "postgres/publication.h"
#include "postgres/source_table.h"

namespace forebay::postgres {

// The tables that a mirror takes, and how they are published.
struct Selection {
  std::vector<RelationName> names;  // If empty: all that the publication has, or all there are if it is our own.
  std::string publication;
  bool own_publication = false;
};

struct Description {
  Publication publication;
  std::vector<SourceTable> tables;   // With distinct target names, apart from those refused for that.
  std::vector<std::string> missing;  // A message for each name that matches nothing.
};

// Decides for each selected table whether and how it can be mirrored. The caller has a repeatable-read transaction
// open.
Description DescribeInTransaction(Connection& connection, const Selection& selection);
Description Describe(Connection& connection, const Selection& selection);

}  // namespace forebay::postgres
