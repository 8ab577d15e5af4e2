#pragma once

#include <string>
#include <string_view>

#include "postgres/preflight.h"

namespace forebay::pipeline {

inline constexpr int kDefaultCopyConnections = 4;

struct MirrorDefinition {
  std::string name;  // Also the database of its tables.
  postgres::SourceDefinition source;
  int copy_connections = kDefaultCopyConnections;

  // Holds the source's password: for the catalog only.
  [[nodiscard]] std::string Serialize() const;
  static MirrorDefinition Deserialize(const std::string& name, std::string_view text);
};

}  // namespace forebay::pipeline
