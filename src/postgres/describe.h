#pragma once

#include <set>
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

// What a transaction wrote to a table before it was published is never sent, and a snapshot waits only for the
// transactions that are open when it is asked for. So a copy needs a membership that is older than that request.
using Memberships = std::set<std::string>;
Memberships MembershipsOf(const Description& description);

// Decides for each selected table whether and how it can be mirrored. The caller has a repeatable-read transaction
// open.
Description DescribeInTransaction(Connection& connection, const Selection& selection);
Description Describe(Connection& connection, const Selection& selection);

}  // namespace forebay::postgres
